"""The `suffice` command: argument handling and display, no logic.

Command modules import the library inside their functions, so that `--help` stays quick.
"""

import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from suffice.cli.apply import apply
from suffice.cli.bins import bin_events, budget
from suffice.cli.demo import demo
from suffice.cli.design import design
from suffice.cli.export import export
from suffice.cli.knee import knee
from suffice.cli.output import typed
from suffice.core.errors import InputError, SufficeWarning
from suffice.display.summary import cell
from suffice.tables.options import ReadError

BAD_INPUT = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

app = App(
    name="suffice",
    help="How much is enough? Bins that keep the most Fisher information, and honest knees.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(bin_events, name="bin")
for _command in (apply, export, budget, design, knee, demo):
    app.command(_command)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    typed.set(tuple(sys.argv[1:] if arguments is None else arguments))
    try:
        with warnings.catch_warnings():
            # Every summary prints its own warnings.
            warnings.simplefilter("ignore", SufficeWarning)
            app(arguments, exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        if isinstance(error, CycloptsError):
            error.verbose = False
        message = error.args[0] if isinstance(error, ReadError) else str(error)
        print(f"suffice: {cell(message)}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("suffice: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return 0


def main() -> None:
    sys.exit(run())
