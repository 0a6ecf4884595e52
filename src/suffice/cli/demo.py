"""`suffice demo`."""

from functools import partial
from pathlib import Path

from suffice.cli.output import AsJson, Report, check_outputs, show, write_page


def demo(*, save: Path | None = None, report: Report = None, as_json: AsJson = False) -> None:
    """Bin a made-up mass peak, compare with the usual bins, and say how many suffice.

    Parameters
    ----------
    save
        Write the events to this CSV file, to try the other commands on.
    """
    from suffice.api.demo import tell_story

    check_outputs([save, report], [])
    story = tell_story()
    summary, events = story.summary(), story.events
    if save:
        import polars

        from suffice.core.files import atomic_path

        with atomic_path(save) as scratch:
            polars.DataFrame(events).write_csv(scratch)
    if report:
        edges = partial(story.edges.plot, events, weights=events["weight"])
        write_page(
            report,
            summary,
            {
                "The best edges": edges,
                "Information against bins": story.budget.plot,
                "A load test": story.knee.plot,
            },
            [],
        )
    kept = {name: found.efficiency for name, found in story.reports.items()}
    show(summary, {"n_bins": story.budget.n_bins, "edges": story.edges.edges, "efficiency": kept}, as_json)
