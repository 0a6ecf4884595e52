"""Models to test on, and what pyhf makes of them."""

import numpy as np
import pyhf
from scipy.optimize import minimize

from suffice import Templates

SIGNAL = np.array([1.0, 4, 12, 22])
FALLING = np.array([400.0, 160, 60, 20])
FLAT = np.array([30.0, 35, 30, 25])
ALIKE = np.array([2.0, 5, 11, 18])


def templates_of(*rows, signals=("s",), share=0.02, **options):
    yields = np.array(rows)
    return Templates(("s", "b", "c")[: len(rows)], signals, yields, share * yields, **options)


def _one_sided(down):
    nominal = np.array([SIGNAL, FALLING])
    up = nominal + np.array([0 * SIGNAL, 1.4 * SIGNAL])
    return templates_of(
        *nominal, priors={"b": 0.05}, variations={"v": (up, {"up": up, "nominal": nominal}[down])}
    )


def _wide_one_sided():
    nominal = np.array([SIGNAL, FALLING, ALIKE])
    up = nominal * [[1], [1], [2.5]]
    return templates_of(*nominal, priors={"b": 0.05, "c": 0}, variations={"v": (up, nominal)})


def _removed():
    nominal = np.array([SIGNAL, FALLING, ALIKE])
    sides = nominal * [[1], [1], [2]], nominal * [[1], [1], [0]]
    return templates_of(*nominal, priors={"b": 0.05, "c": 0}, variations={"v": sides}, mc_error=False)


FAULTS = {
    "down is nominal": _one_sided("nominal"),
    "down is up": _one_sided("up"),
    "one-sided yield": _wide_one_sided(),
    "process removed": _removed(),
    "prior of 50%": templates_of(SIGNAL, FALLING, ALIKE, priors={"b": 0.05, "c": 0.5}),
    "prior of 100%": templates_of(SIGNAL, FALLING, ALIKE, priors={"b": 0.05, "c": 1.0}),
    "two signals": templates_of(SIGNAL, FALLING, FLAT / 4 + ALIKE, signals=("s", "c"), priors={"b": 0.05}),
    "little simulation": Templates(("s", "b"), ("s",), [[30], [10]], [[0], [3.2**2]], {"b": 0}),
    "little simulation of both": Templates(("s", "b"), ("s",), [[30], [10]], [[9], [3.2**2]], {"b": 0}),
    "signal scaled by 100": Templates(
        ("s", "b"), ("s",), [100 * SIGNAL, FALLING / 5], [20 * SIGNAL, FALLING / 50], {"b": 0.1}
    ),
    "two channels": templates_of(
        SIGNAL * [0, 1, 1, 1], FALLING, FLAT * [0, 1, 1, 1], priors={"c": 0.2}, channels={"CR": 1, "SR": 3}
    ),
}


def random_templates(seed):
    """Two channels, with lopsided, one-sided and mirrored variations."""
    rng = np.random.default_rng(seed)
    yields = rng.uniform(0.5, 1.5, (3, 5)) * [
        [0.3, 2, 6, 12, 15],
        [300, 200, 70, 20, 8],
        [20, 25, 20, 15, 10],
    ]
    yields *= 10 ** rng.uniform(-0.3, 1)

    def moved():
        return yields * np.exp(rng.normal(0, 0.1, (3, 1)) + rng.normal(0, 0.08, yields.shape))

    return Templates(
        ("s", "b", "c"),
        ("s",),
        yields,
        yields * rng.uniform(0, 0.3) * [[seed % 2], [1], [1]],
        {"c": rng.uniform(0.1, 0.6)},
        {"both": (moved(), moved()), "one": (moved(), yields), "mirrored": (moved(), None)},
        channels={"CR": 2, "SR": 3},
    )


def random_workspace(seed, sizes=(4, 3)):
    """Every kind of modifier, with per-bin settings, and a staterror that spans the channels."""
    rng = np.random.default_rng(seed)

    def modifier(name, kind, data=None):
        return {"name": name, "type": kind, "data": data}

    def sample(name, yields, *modifiers):
        up, down = (yields * (1 + side * rng.normal(0.03, 0.04, len(yields))) for side in (1, -1))
        shape = modifier("shape", "histosys", {"hi_data": up.tolist(), "lo_data": down.tolist()})
        return {"name": name, "data": yields.tolist(), "modifiers": [shape, *modifiers]}

    channels = []
    for name, size in zip(("SR", "CR"), sizes, strict=True):
        x = np.linspace(0, 1, size)
        signal = (30 if name == "SR" else 2) * (0.05 + x**2) * rng.uniform(0.8, 1.2, size)
        top, fakes = 300 * np.exp(-2.5 * x) * rng.uniform(0.8, 1.2, size), rng.uniform(10, 20, size)
        samples = [
            sample("signal", signal, modifier("mu", "normfactor"), modifier("lumi", "lumi")),
            sample(
                "top",
                top,
                modifier("k", "normfactor"),
                modifier("shape", "normsys", {"hi": 1.08, "lo": 0.95}),
                modifier("stat", "staterror", (0.3 * np.sqrt(top)).tolist()),
            ),
            sample(
                "fakes",
                fakes,
                modifier("rate", "normsys", {"hi": 1.3, "lo": 0.8}),
                modifier(f"fakes_{name}", "shapesys", (0.1 * fakes).tolist()),
            ),
        ]
        if sizes[0] == sizes[1]:
            samples[2]["modifiers"][-1] = modifier("free", "shapefactor")
        channels.append({"name": name, "samples": samples})
    settings = [
        {"name": "lumi", "auxdata": [1.0], "sigmas": [0.03], "inits": [1.0], "bounds": [[0.8, 1.2]]},
        {"name": "k", "inits": [1.1], "bounds": [[0.5, 2]]},
        {"name": "stat", "bounds": [[0.5, 1.5 + i] for i in range(sum(sizes))], "inits": [1.0] * sum(sizes)},
    ]
    observed = [
        {"name": c["name"], "data": rng.poisson(np.sum([s["data"] for s in c["samples"]], axis=0)).tolist()}
        for c in channels
    ]
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": observed,
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": settings}}],
    }


class PyhfFit:
    """pyhf's own likelihood, minimised by SciPy from several starts."""

    def __init__(self, spec, poi="mu"):
        workspace = pyhf.Workspace(spec)
        self.model = workspace.model(poi_name=poi)
        config = self.model.config
        self.poi, self.nominal = config.poi_index, np.array(config.suggested_init())
        self.nominal[self.poi] = 1
        self.free = np.flatnonzero(
            ~np.array(config.suggested_fixed()) & (np.arange(config.npars) != self.poi)
        )
        self.batch = workspace.model(poi_name=poi, batch_size=2 * len(self.free) + 1)

    def sigma(self):
        data, steps = self.model.expected_data(self.nominal), 1e-5 * np.eye(len(self.nominal))
        slopes = [self.model.expected_data(self.nominal + steps[i]) - data for i in [self.poi, *self.free]]
        widths = [self.model.config.param_set(name) for name in self.model.config.auxdata_order]
        own = [w.width() if w.pdf_type == "normal" else np.sqrt(w.auxdata) for w in widths]
        scores = (
            np.array(slopes) / 1e-5 / np.concatenate([np.sqrt(data[: self.model.config.nmaindata]), *own])
        )
        return np.linalg.inv(scores @ scores.T)[0, 0] ** 0.5

    def deviations(self, true, tested, starts=(0.0,)):
        """The root of the profile likelihood ratio of one strength, on the Asimov data of another."""
        config, point = self.model.config, self.nominal.copy()
        point[self.poi] = true
        data = self.model.expected_data(point)
        best = self.model.logpdf(point, data)[0]
        point[self.poi] = tested
        steps = 1e-6 * np.eye(len(self.free))
        steps = np.vstack([0 * steps[:1], steps, -steps])

        def deviance(x):
            points = np.tile(point, (len(steps), 1))
            points[:, self.free] = x + steps
            with np.errstate(all="ignore"):
                values = np.nan_to_num(
                    2 * (best - self.batch.logpdf(points, np.tile(data, (len(steps), 1)))), nan=1e6
                )
            return values[0], (values[1 : len(x) + 1] - values[len(x) + 1 :]) / 2e-6

        bounds = np.array(config.suggested_bounds())[self.free] + [2e-6, 0]
        is_pull = self.nominal[self.free] == 0
        fits = [
            minimize(deviance, point[self.free] + is_pull * start, jac=True, bounds=bounds, method="SLSQP")
            for start in starts
        ]
        return min(fit.fun for fit in fits) ** 0.5
