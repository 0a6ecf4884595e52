"""Time everything that users call, beside the peers that are installed, and print Markdown tables.

python benchmarks/run.py                  # everything
python benchmarks/run.py search kmeans    # some parts

`waits.py` times the longest waits beside an earlier release.
"""

import argparse
import warnings

from commands import cluster, commands, files
from functions import functions, promises
from knee_speed import knee_length, knee_peer
from ntuples import ntuples
from peers import exact, kmeans, search
from rebinning import rebinning
from scorecards import scorecards

import suffice

PARTS = {
    part.__name__: part
    for part in (
        search,
        kmeans,
        exact,
        functions,
        promises,
        commands,
        files,
        cluster,
        scorecards,
        rebinning,
        ntuples,
        knee_peer,
        knee_length,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(PARTS))
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    warnings.simplefilter("ignore", suffice.SufficeWarning)
    for name in chosen:
        PARTS[name]()
