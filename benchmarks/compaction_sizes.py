"""How much `max` at 150k still saves if a compaction is dearer than replay takes it to be.

python benchmarks/compaction_sizes.py TRANSCRIPTS...
"""

import sys
from pathlib import Path

from cgtui.config.load import config_from
from cgtui.importers.corpus import Corpus
from cgtui.levers.client import CompactionSizes
from cgtui.money.prices import PriceBook
from cgtui.paths import Home
from cgtui.replay.trial import Replayer

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    corpus = Corpus.at(Home.locate(), list(map(Path, sys.argv[1:])))
    arms = {"max": config_from({"preset": "max", "compaction_window": "150k"})}
    for factor in (1, 1.5, 2):
        sizes = CompactionSizes(*(round(factor * size) for size in CompactionSizes()))
        for model in (None, "claude-opus-5-6"):
            trial = Replayer(arms, PriceBook(), sizes, model, by_component=False)
            share = trial.compare(corpus.map(trial)).saving("max").share
            print(f"sizes × {factor}, as {model or 'recorded'}: {share:.1%}")
