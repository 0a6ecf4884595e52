import pandas as pd
import pytest

import suffice as sf
from suffice.samples import collisions


@pytest.fixture(scope="package")
def events():
    return pd.DataFrame(collisions(12_000))


@pytest.fixture(scope="package")
def design(events):
    table = events.assign(
        event_id=events.index * 7, is_signal=events["process"] == "signal", scaled=2 * events["weight"]
    )
    return sf.design_categories(
        table,
        "process",
        signal="signal",
        n_bins=6,
        weights="weight",
        priors={"continuum": 0.1, "top": 0.2},
        variations={"scale": ("weight_up", "weight_down")},
    )


@pytest.fixture(scope="package")
def outputs(design, events):
    """A classifier's outputs, with the labels and the weights. Designs on them train nothing."""
    return pd.DataFrame(design.outputs(events)).join(events[["process", "weight"]])
