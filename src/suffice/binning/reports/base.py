"""What every result of binning a table has."""

from dataclasses import dataclass, field

from suffice.core.roles import Roles
from suffice.display.summary import Result


@dataclass(frozen=True, repr=False, eq=False)
class TableResult(Result):
    """`roles` says what each column of the input was used for, or why it was not. An array has none."""

    roles: Roles = field(default_factory=Roles, kw_only=True)
