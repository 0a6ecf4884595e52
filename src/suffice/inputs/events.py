"""From what a caller passes to `design_categories` to a checked simulation in memory."""

import numpy as np

from suffice.design.memory import HeldEvents
from suffice.design.simulation import Simulation
from suffice.inputs.event_sides import SideReader
from suffice.inputs.nominal_events import GivenEvents, NominalEvents


def read_events(given: GivenEvents) -> Simulation:
    events = NominalEvents(given)
    reader = SideReader(events)
    read = [None if side is None else reader.read(side, n) for n, side in enumerate(events.sides)]
    observed = events.observed()
    others = {number: side.others for number, side in enumerate(read) if side and side.others}
    pooled = [(number, int(code)) for number, own in others.items() for code in np.unique(own.processes)]
    shifted = [column for side in read if side for column in side.moved]
    return Simulation(
        events.layout,
        events.processes,
        tuple(events.variations),
        [HeldEvents(events.nominal, events.table.spans(events.is_simulated), read, observed)],
        events.roles,
        mirrored=frozenset(number for number, side in enumerate(read) if side is None),
        pooled=frozenset(pooled),
        moving=frozenset(range(events.layout.n_features) if others else shifted),
        has_data=observed is not None,
    )
