"""The one resolver of column roles, for frames, files and Dask, in Python and in the commands.

A column that the user names has that role, whatever it is called. A name or a content may leave a column out
of a default choice, which the result then lists, or stop the run with a question. It does nothing else.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from suffice.core import clues
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError, listing
from suffice.core.values import as_vector, is_dask

SCORE, FEATURE, WEIGHT, OUTCOME, PROCESS, LABEL = "score", "feature", "weight", "outcome", "process", "label"
NOT_USED, NOT_NAMED = "not used", "not named"
MOST_LISTED = 20

Named = Mapping[str, str | Iterable[str] | None]  # for each role, the columns that the user gave it


class Purpose(NamedTuple):
    """The role that goes, by default, to the columns that are left."""

    role: str
    kinds: frozenset[Kind]
    option: str  # of the commands, which names such columns
    has_weights: bool  # whether such tables often hold weights; in observed data "weight" may be kilograms
    keyword: str = "columns"  # that names them in Python


SCORES = Purpose(SCORE, frozenset([Kind.NUMBER]), "--scores", True)
FEATURES = Purpose(FEATURE, frozenset([Kind.NUMBER, Kind.FLAG]), "--cuts", False)
ANY_FEATURES = FEATURES._replace(kinds=FEATURES.kinds | {Kind.DATE, Kind.TEXT})
SIMULATED_FEATURES = FEATURES._replace(option="--features", has_weights=True)
INPUTS = Purpose("input", SCORES.kinds, "--inputs", True, "inputs")  # of a rule that has no names for them


@dataclass(frozen=True, repr=False, eq=False)
class Roles(Mapping[str, str]):
    """Each column of the input, with what it was used for or why it was not. It is a mapping.

    Attributes
    ----------
    used : mapping
        For each role, its columns.
    left_out : mapping
        For each other column, the reason.

    Examples
    --------
    >>> roles = Roles({"score": ("mu", "peak"), "weight": ("w",)}, {"event": "an identifier"})
    >>> roles["w"], roles["event"], roles.of("score")
    ('weight', 'not used: an identifier', ('mu', 'peak'))
    """

    used: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)

    def of(self, role: str) -> tuple[str, ...]:
        """Return the columns that have this role."""
        return self.used.get(role, ())

    def one(self, role: str) -> str | None:
        """Return the column of a role that has at most one."""
        return next(iter(self.of(role)), None)

    def in_use(self) -> list[str]:
        """Return the columns that have any role."""
        return list(dict.fromkeys(name for names in self.used.values() for name in names))

    def without(self, reasons: Mapping[str, str]) -> "Roles":
        """Leave out more columns."""
        used = {role: tuple(n for n in names if n not in reasons) for role, names in self.used.items()}
        return Roles(used, {**self.left_out, **reasons})

    def joined(self, other: "Roles") -> "Roles":
        """Add the roles in a second table."""
        used = {role: self.of(role) or other.of(role) for role in (*self.used, *other.used)}
        taken = Roles(used).in_use()
        left_out = {**self.left_out, **other.left_out}
        return Roles(used, {name: why for name, why in left_out.items() if name not in taken})

    def facts(self) -> list[tuple[str, object]]:
        """Return the lines of a summary."""
        facts: list[tuple[str, object]] = [
            (f"{role.capitalize()} column" + ("s" if len(names) > 1 else ""), ", ".join(names))
            for role, names in self.used.items()
            if names
        ]
        # What was left out by a judgement comes first, so that a long list cannot hide it.
        unused = sorted(self.left_out.items(), key=lambda pair: pair[1] == NOT_NAMED)
        listed = [name if why == NOT_NAMED else f"{name} ({why})" for name, why in unused[:MOST_LISTED]]
        if len(unused) > MOST_LISTED:
            listed.append(f"and {len(unused) - MOST_LISTED:,} more")
        return [*facts, ("Not used", ", ".join(listed))] if listed else facts

    def __getitem__(self, column: str) -> str:
        if roles := [role for role, names in self.used.items() if column in names]:
            return " and ".join(roles)
        why = self.left_out[column]
        return NOT_USED if why == NOT_NAMED else f"{NOT_USED}: {why}"

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.in_use(), *self.left_out]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def resolve(table: Columns, named: Named, purpose: Purpose | None = None, weights: Any = None) -> Roles:
    """Give every column of a table its role.

    Parameters
    ----------
    named : mapping
        For each role, the column or columns that the user gave it.
    purpose : Purpose, optional
        If no column is named for its role, the columns that are left and fit it take that role.
    weights : column name, array, False or None
        False says that the rows have no weights. With None they have none either, but a column that may
        hold some stops a default choice.
    """
    used = _find_named(table, {**named, WEIGHT: weights if isinstance(weights, str) else None})
    if purpose and len(table.columns) == 1 and not any(used.values()):
        used[purpose.role] = tuple(table.columns)  # to pass a lone column is to name it
    taken = {name for names in used.values() for name in names}
    others = [name for name in table.columns if name not in taken]
    if purpose is None or used.get(purpose.role):
        if purpose:
            _check_kinds(table, Roles(used), purpose)
        return Roles(used, dict.fromkeys(others, NOT_NAMED))

    left_out = ineligible(table, others, purpose.kinds)
    kinds = dict(zip(others, table.kinds(others), strict=True))
    numeric = [name for name in others if name not in left_out and kinds[name] is Kind.NUMBER]
    left_out |= _weed(table, numeric, purpose, used[WEIGHT][0] if used[WEIGHT] else weights)
    chosen = tuple(name for name in others if name not in left_out)
    roles = Roles({**used, purpose.role: chosen}, {n: left_out[n] for n in others if n in left_out})
    if not chosen:
        passed = [f"{name} ({why})" for name, why in roles.left_out.items()][:MOST_LISTED]
        raise InputError(
            f"{table.name} has no numeric column to use as {purpose.role}s. "
            + (f"These were passed over: {', '.join(passed)}. " if passed else "")
            + _how_to_name(purpose)
        )
    return roles


def ineligible(table: Columns, names: Sequence[str], wanted: Collection[Kind]) -> dict[str, str]:
    """Return, with the reasons, the indices, the identifiers by name and the columns of other kinds."""
    kinds = dict(zip(names, table.kinds(names), strict=True))
    reasons = {name: _holds(kind) for name, kind in kinds.items() if kind not in wanted}
    reasons |= clues.bookkeeping(table, names)
    return reasons | {name: clues.ROW_INDEX for name in table.named_indices() if name in kinds}


def check_unweighted(table: Columns, taken: Iterable[str]) -> None:
    """Ask about a column that may hold weights, where a rule and not the user has named the scores."""
    named = set(map(table.find, taken))
    if possible := clues.possible_weights(table, [name for name in table.columns if name not in named]):
        raise _ask_about_weights(table, possible, SCORES)


def command_weights(
    table: Columns, given: str | None, unweighted: bool, named: Iterable[str], *, required: bool = False
) -> str | bool | None:
    """Return `weights` for a command, which takes a lone column with a documented name, and else asks.

    `named` are the columns that have other roles. With `required`, the user must choose if there is none.
    """
    if given is not None and unweighted:
        raise InputError("Give --weight or --unweighted, not both.")
    if given is not None or unweighted:
        return False if given is None else table.find(given)
    taken = set(map(table.find, named))
    others = [name for name in table.columns if name not in taken]
    documented = [name for name in others if clues.is_weight_name(name)]
    # Whoever defines w=weight*lumi hardly means to weight by the stored column.
    defined = [name for name in others if name in table.definitions and name not in documented]
    documented[:0] = clues.possible_weights(table, defined) if documented else []
    if len(documented) == 1:
        return documented[0]
    if possible := documented or clues.possible_weights(table, others):
        raise _ask_about_weights(table, possible, None)
    if required:
        raise InputError(
            f"No column of {table.name} is called weight. Say which holds the events' weights with "
            f"--weight, or give --unweighted. Its columns are {listing(table.columns, 40)}."
        )
    return None


def _find_named(table: Columns, named: Named) -> dict[str, tuple[str, ...]]:
    used: dict[str, tuple[str, ...]] = {}
    for role, given in named.items():
        asked = [] if given is None else [given] if isinstance(given, str) else list(given)
        names = tuple(table.find(str(name)) for name in asked)
        if len(set(names)) < len(names) and role in (SCORE, FEATURE):
            raise InputError(f"The {role}s name a column twice: {listing(names)}.")
        for other, others in used.items():
            # A rule may cut on a score. Any other pair of roles is a slip.
            if {role, other} != {SCORE, FEATURE} and (both := [name for name in names if name in others]):
                raise InputError(
                    f"The column {both[0]!r} cannot be both {_one(role)} and {_one(other)}. "
                    "Name it for one of them only."
                )
        used[role] = tuple(dict.fromkeys(names))
    return used


def _check_kinds(table: Columns, roles: Roles, purpose: Purpose) -> None:
    # A text file is parsed once for all the columns that are judged together.
    names = list(roles.in_use())
    kinds = dict(zip(names, table.kinds(names), strict=True))
    for name in roles.of(purpose.role):
        if kinds[name] is Kind.TEXT and Kind.TEXT not in purpose.kinds:
            raise InputError(
                f"The column {name!r} of {table.name} holds text. To use it as {_one(purpose.role)}, "
                "code it as numbers."
            )


def _weed(table: Columns, names: list[str], purpose: Purpose, weights: Any) -> dict[str, str]:
    """Return which of some numeric columns a default choice leaves out, or ask if that is in doubt."""
    if not names:
        return {}
    weight = weights if isinstance(weights, str) else None
    head = clues.Head(table, [*names, weight] if weight else names)
    left_out = clues.counters(head, names)
    # Lazy weights are not computed for this. Their own column is known by its name.
    if weights is not None and weights is not False and not is_dask(weights):
        given = weight or as_vector(weights, "weights")
        left_out |= dict.fromkeys(clues.copies_of(given, head, names), "a copy of the weights")
    names = [name for name in names if name not in left_out]

    plainly = [name for name in names if clues.is_about_weights(name, weight, purpose.has_weights)]
    if purpose.role == FEATURE and purpose.has_weights:
        plainly += [name for name in names if clues.is_normalisation_name(name)]
    names = [name for name in names if name not in plainly]
    possibly = clues.possible_weights(table, names) if purpose.has_weights else []
    if weights is None:
        alone = clues.lone_positive(head, names) if purpose.role == SCORE else []
        if doubtful := plainly + possibly or alone:
            raise _ask_about_weights(table, doubtful, purpose)
    elif purpose.role == SCORE and weights is False:
        # The user has answered the question about a column called w or sf.
        possibly = [name for name in possibly if clues.mentions_weights(name)]
    elif purpose.role == SCORE:
        factors = clues.factors_of(table, weight) if weight else ()
        possibly = [n for n in names if n in factors or (n in possibly and n not in clues.PROCESS_NAMES)]
    if possibly:
        raise _ask(table, possibly, "a factor in the weights", purpose)
    if purpose.role == SCORE and (codes := clues.codes_among_fractions(head, names)):
        raise _ask(table, codes, "a label or a count, as it holds whole numbers", purpose)
    return left_out | dict.fromkeys(plainly, "weights")


def _ask_about_weights(table: Columns, names: Sequence[str], purpose: Purpose | None) -> InputError:
    first = names[0]
    if purpose is None:
        settle = f"Give --weight {first} if that is so, or else --unweighted."
    else:
        settle = (
            f"Pass weights={first!r} (--weight) if that is so, or else weights=False (--unweighted), "
            f"or name the {purpose.role}s with columns= ({purpose.option})."
        )
    which = f"The column {first!r}" if len(names) == 1 else f"One of the columns {listing(names)}"
    return InputError(f"{which} of {table.name} may hold the rows' weights. {settle}")


def _ask(table: Columns, names: Sequence[str], other: str, purpose: Purpose) -> InputError:
    which = f"The column {names[0]!r}" if len(names) == 1 else f"Each of the columns {listing(names)}"
    return InputError(
        f"{which} of {table.name} could be {_one(purpose.role)}, or {other}. {_how_to_name(purpose)}"
    )


def _how_to_name(purpose: Purpose) -> str:
    return f"Name the {purpose.role}s with {purpose.keyword}= ({purpose.option})."


def _holds(kind: Kind) -> str:
    return {Kind.NESTED: "lists or records", Kind.EMPTY: "empty"}.get(kind, kind.value)


def _one(role: str) -> str:
    single = {WEIGHT: "the weights", OUTCOME: "the outcome", PROCESS: "the process", LABEL: "the labels"}
    if len(role) == 1:
        return role
    return single.get(role, f"an {role}" if role[0] in "aeiou" else f"a {role}")
