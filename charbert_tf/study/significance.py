"""Almost Stochastic Order (del Barrio et al. 2018; Dror, Shlomov and Reichart 2019)."""

import statistics
from collections.abc import Sequence

import numpy as np

ALPHA = 0.05
MIN_SEEDS = 5  # below this the bootstrap has too little to draw from
_RESAMPLES = 5000


def almost_stochastic_order(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The least ε for which `ours` is almost stochastically greater, at the level ALPHA.

    0 means that it is better at every quantile. Below 0.5 it is significantly better.
    """
    rng = np.random.RandomState(0)
    resampled = [rng.choice(np.sort(scores), (_RESAMPLES, len(scores))) for scores in (ours, theirs)]
    margin = statistics.NormalDist().inv_cdf(1 - ALPHA) * violation_ratio(*resampled).std()
    return min(1.0, float(violation_ratio(np.array([ours]), np.array([theirs]))[0] + margin))


def violation_ratio(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each row [rows, scores]: the share of the squared Wasserstein distance where `ours` is behind."""
    n, m = ours.shape[1], theirs.shape[1]
    # Both quantile functions are steps, so they are constant between these multiples of 1 / (n m).
    edges = np.union1d(np.arange(n + 1) * m, np.arange(m + 1) * n)
    lead = np.sort(ours)[:, edges[:-1] // m] - np.sort(theirs)[:, edges[:-1] // n]
    behind, distance = np.minimum(lead, 0) ** 2 @ np.diff(edges), lead**2 @ np.diff(edges)
    return np.divide(behind, distance, out=np.full(len(lead), 0.5), where=distance > 0)
