"""Named searches, for comparing with the literature. `config=None` is faster and ends at least as well."""

from dataclasses import dataclass
from typing import Literal

from suffice.core.checks import one_of, whole_number
from suffice.core.errors import InputError


@dataclass(frozen=True)
class DExchangeConfig:
    """Move one row at a time, the best first, until no move gains.

    Parameters
    ----------
    seed : int
        Seeds the start.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.optimize_partition([-2.0, -1.0, 1.0, 2.0], n_bins=2, config=sf.DExchangeConfig()).exchange_stable
    True
    """

    seed: int = 0

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0)


@dataclass(frozen=True)
class MahalanobisLloydConfig:
    """Send every row to its nearest mean at once, for as long as that strictly gains.

    Parameters
    ----------
    seed : int
        Seeds the start.
    guard : {"exchange", "reject"}
        When such a step no longer gains, finish with single moves, or stop.

    Examples
    --------
    >>> import suffice as sf
    >>> config = sf.MahalanobisLloydConfig(guard="reject")
    >>> sf.optimize_partition([-2.0, -1.0, 1.0, 2.0], n_bins=2, config=config).labels.tolist()
    [0, 0, 1, 1]
    """

    seed: int = 0
    guard: Literal["exchange", "reject"] = "exchange"

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0)
        one_of("guard", self.guard, ["exchange", "reject"])


Config = DExchangeConfig | MahalanobisLloydConfig | None


def choose_seed(config: Config, seed: int | None) -> int:
    if not isinstance(config, Config):
        raise InputError(
            f"config must be None, DExchangeConfig() or MahalanobisLloydConfig(), not {config!r}."
        )
    if seed is None:
        return int(config.seed) if config else 0
    if config and config.seed not in (0, seed):
        raise InputError(f"seed is {seed!r}, but config has the seed {config.seed}. Give only one of them.")
    return whole_number("seed", seed, 0)
