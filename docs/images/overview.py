"""Draw the README's picture from the demo: python docs/images/overview.py"""

import math
from pathlib import Path

from suffice.api.demo import tell_story
from suffice.display.style import detached_figure, save_figure


def draw(path: Path) -> None:
    story = tell_story()
    figure = detached_figure(figsize=(11, 3.7))
    bins, budget, knee = figure.subplots(1, 3, gridspec_kw={"wspace": 0.05})
    story.edges.plot(story.events, bins, story.events["weight"])
    bins.set(xlabel="mass (GeV)", ylabel="events per GeV")
    story.budget.plot(budget).set_ylabel("information kept")
    story.knee.plot(knee).set(xlabel="users", ylabel="latency (ms)")
    kept, count = story.reports["best edges in mass"].efficiency, story.budget.n_bins
    equal = story.reports["equal widths in mass"].efficiency
    low, high = story.knee.ci90 or (math.nan, math.nan)
    texts = [
        ("Where do the edges go?", f"{count} bins keep {kept:.1%}; equal ones, {equal:.1%}"),
        ("How many bins suffice?", f"No natural count; {story.budget.counts_for[0.95]} reach 95%"),
        ("Where is the knee?", f"At {story.knee.knee_x} users (90%: {low:.0f} to {high:.0f})"),
    ]
    for ax, (question, answer) in zip((bins, budget, knee), texts, strict=True):
        ax.set_title(question, loc="left", fontsize=13, fontweight="bold", pad=24)
        ax.annotate(answer, (0, 1), (0, 8), "axes fraction", "offset points", fontsize=10, in_layout=False)
    save_figure(figure, path)


if __name__ == "__main__":
    draw(Path(__file__).with_suffix(".png"))
