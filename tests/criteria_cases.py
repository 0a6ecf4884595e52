import numpy as np

import suffice as sf

PRIOR = np.diag([0.0, 4.0])
# Each criterion on two columns, with the reference's arguments for it.
CRITERIA = {
    "determinant": (None, {}),
    "prior": (sf.DOptimality(prior=PRIOR), {"prior": PRIOR}),
    "profiled": (sf.ProfiledDOptimality(0), {"nuisance": [1]}),
    "profiled with prior": (sf.ProfiledDOptimality([0], prior={1: 4.0}), {"nuisance": [1], "prior": PRIOR}),
    "trace": (sf.NormalizedTrace(), {"trace": True}),
}
