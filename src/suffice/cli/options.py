"""Options that several commands share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from suffice.core.errors import InputError

if TYPE_CHECKING:
    from suffice.tables import Table

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Weights, floors and effort.

    Parameters
    ----------
    weight
        The column of weights, which may be signed. By default a lone one called weight, mcWeight or the like.
    unweighted
        The rows have no weights, whatever a column is called.
    min_weight
        The least total weight of a bin. In a design, that of its background.
    min_effective_rows
        The least (Σw)²/Σw² of a bin. By default 9 with signed weights, and 10 in a design.
    seed
        Seeds the search and any held-out share.
    threads
        The most threads to use. It changes nothing but the time.
    """

    weight: str | None = None
    unweighted: bool = False
    min_weight: float | None = None
    min_effective_rows: float | None = None
    seed: int = 0
    threads: int | None = None

    def weights(self, table: "Table", named: Iterable[str], *, required: bool = False) -> str | bool | None:
        """`named` are the columns that other options gave a role."""
        from suffice.core.roles import command_weights

        return command_weights(table, self.weight, self.unweighted, named, required=required)

    def keywords(self) -> dict[str, Any]:
        floors = {"min_weight": self.min_weight, "min_effective_rows": self.min_effective_rows}
        return {**floors, "seed": self.seed, "n_threads": self.threads}


@dataclass(frozen=True, kw_only=True)
class Scores:
    """What to measure.

    Parameters
    ----------
    scores
        The score columns. By default all numeric ones, other than weights, features and row indices.
    interest
        The parameters to measure while the others float. By default all count alike.
    prior
        Gaussian constraints, each as NAME=WIDTH.
    trace
        Maximise the mean share kept over directions, in place of the determinant.
    scheduler
        Read the files on a Dask cluster: its address, or threads or processes.
    """

    scores: Words = None
    interest: Words = None
    prior: Words = None
    trace: bool = False
    scheduler: str | None = None

    def criterion(self, table: "Table") -> Any:
        from suffice.binning.criteria import DOptimality, NormalizedTrace, ProfiledDOptimality

        if self.trace:
            if self.interest or self.prior:
                raise InputError("--trace takes neither --interest nor --prior.")
            return NormalizedTrace()
        widths = assignments(self.prior, "--prior")
        if not all(1e-100 < width < 1e100 for width in widths.values()):
            raise InputError(
                "A --prior width must be positive. To fix a parameter, leave it out of --scores."
            )
        prior = {table.find(name): width**-2 for name, width in widths.items()} or None
        if len(prior or ()) < len(widths):
            raise InputError("--prior names a parameter twice. Give each one width.")
        interest = [table.find(name) for name in names(self.interest, table.columns)]
        return ProfiledDOptimality(interest, prior) if interest else DOptimality(prior)


Searching = Annotated[SearchOptions, Parameter(name="*", group="Search")]
Scoring = Annotated[Scores, Parameter(name="*", group="Scores")]
PLAIN_SEARCH, ALL_SCORES = SearchOptions(), Scores()


def names(words: list[str] | None, known: list[str]) -> list[str]:
    """Names may be given with spaces or commas between them."""
    return [part for word in words or () for part in ([word] if word in known else word.split(",")) if part]


def assignments(words: list[str] | None, option: str) -> dict[str, float]:
    found = {}
    for word in words or ():
        for part in word.split(",") if word.count("=") > 1 else [word]:
            name, _, number = part.rpartition("=")
            if name in found:
                raise InputError(f"{option} names {name!r} twice. Give it once.")
            try:
                found[name] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
            except ValueError:
                name = ""
            if not name:
                raise InputError(f"{option} takes NAME=NUMBER, such as background=0.1, not {part!r}.")
    return found


def number_or_auto(text: str, option: str, kind: type[int] | type[float]) -> Any:
    try:
        return "auto" if text.strip().lower() == "auto" else kind(text)
    except ValueError:
        raise InputError(
            f"{option} must be a {'whole ' * (kind is int)}number or auto, not {text!r}."
        ) from None
