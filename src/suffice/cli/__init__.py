"""The `suffice` command: argument handling and display, no logic.

Command modules import the library inside their functions, so that `--help` stays quick.
"""

import errno
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from suffice.cli import terminal
from suffice.cli.apply import apply
from suffice.cli.bins import bin_events, budget
from suffice.cli.demo import demo
from suffice.cli.design import design
from suffice.cli.export import export
from suffice.cli.knee import knee
from suffice.cli.output import typed
from suffice.cli.rebin import rebin
from suffice.core.errors import InputError, SufficeWarning
from suffice.display.summary import cell
from suffice.tables.options import ReadError

BAD_INPUT = 2
SIGNALLED = 128  # plus the signal's number, as in a shell
INTERRUPTED = 130
BROKEN_PIPE = 141
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

app = App(
    name="suffice",
    help="How much is enough? Bins that keep the most Fisher information, and honest knees.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(bin_events, name="bin")
for _command in (apply, export, budget, design, rebin, knee, demo):
    app.command(_command)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    typed.set(tuple(sys.argv[1:] if arguments is None else arguments))
    terminal.prepare_streams()
    try:
        with warnings.catch_warnings():
            # Every summary prints its own warnings.
            warnings.simplefilter("ignore", SufficeWarning)
            app(arguments, exit_on_error=False, print_error=False)
        if sys.stdout:
            sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        if isinstance(error, CycloptsError):
            error.verbose = False
        return _fail(error.args[0] if isinstance(error, ReadError) else str(error), BAD_INPUT)
    except terminal.Terminated as stop:
        return _fail("terminated", SIGNALLED + stop.number)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:
        # The reader has gone, as `head` does.
        terminal.discard_output()
        return BROKEN_PIPE
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        terminal.discard_output()
        return _fail(f"Cannot write {error.filename or 'the output'}: {error.strerror}.", BAD_INPUT)
    return 0


def _fail(message: str, code: int) -> int:
    # Without standard error, print would put the message among the results.
    if sys.stderr:
        with suppress(OSError):
            print(f"suffice: {cell(message)}", file=sys.stderr)
    return code


def main() -> None:
    terminal.stop_cleanly_on_signals()
    with terminal.quick_start_and_exit():
        sys.exit(run())
