"""Finding the conflicting pairs between two sets of rows, tile by tile."""

from advrisk.search.blocks import Words
from advrisk.search.distances import edge_gauges, pairs_conflict
from advrisk.search.plan import PairSearch, plan_search, sampled_density

__all__ = ["PairSearch", "Words", "edge_gauges", "pairs_conflict", "plan_search", "sampled_density"]
