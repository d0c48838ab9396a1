"""How much `max` still saves if a compaction is dearer than replay takes it to be.

python benchmarks/compaction_sizes.py TRANSCRIPTS...
"""

import sys
from pathlib import Path

from cgtui.advice.trial import Replayer
from cgtui.engine.config.load import config_from
from cgtui.history.corpus import Corpus
from cgtui.model.client import USUAL_CLIENTS, CompactionSizes
from cgtui.model.money.prices import PriceBook
from cgtui.paths import Home

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    corpus = Corpus.at(Home.locate(), list(map(Path, sys.argv[1:])))
    arms = {"max": config_from({"preset": "max"})}
    for factor in (1, 1.5, 2):
        sizes = CompactionSizes(*(round(factor * size) for size in CompactionSizes()))
        for client in USUAL_CLIENTS:
            trial = Replayer(arms, PriceBook(), sizes, "claude-opus-5-6", as_client=client)
            print(f"sizes × {factor}, {client}: {trial.compare(corpus.map(trial)).saving('max').share:.1%}")
