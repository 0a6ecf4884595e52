"""Tables handed back in the library that the user's own came from."""

from collections.abc import Mapping
from typing import Any


def library_of(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def make_frame(columns: Mapping[str, Any], library: str, index: Any = None) -> Any:
    """Return a pandas frame to users of pandas, and otherwise a Polars one, which is always installed."""
    if library == "pandas":
        import pandas

        return pandas.DataFrame(dict(columns), index=index)
    import polars

    return polars.DataFrame(dict(columns), strict=False)
