"""Empirical γ-margins and γ-bounds (Koltchinskii and Panchenko, 2002)."""

import numpy as np
from numpy.typing import ArrayLike

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.margins import Margins
from boostmargin.theory.checks import finite_array, in_range


def gamma_margin(margins: ArrayLike, gamma: float) -> float:
    """The supremum of δ in (0, 1) with δ^γ P_n{margin <= δ} <= n^(γ/2 - 1), for normalised `margins`."""
    return float(gamma_margins_and_bounds(*_checked(margins, gamma))[0].item())


def gamma_bound(margins: ArrayLike, gamma: float) -> float:
    """Heuristic: 1 / (n^(1 - γ/2) δ^γ) at the γ-margin δ, which bounds the error up to an unknown factor."""
    return float(gamma_margins_and_bounds(*_checked(margins, gamma))[1].item())


def gamma_margins_and_bounds(margins: Margins, gammas: Floats) -> tuple[Floats, Floats]:
    """Both, exactly, each of shape (rounds, gammas).

    With t_k = √n k^(-1/γ), the γ-margin is min(1, min_k max(m_(k), t_k)). The k-th smallest margin m_(k)
    rises with k and t_k falls, so the minimum is next to the last k at which m_(k) < t_k.
    """
    n = margins.rows

    def limits(ranks: Ints) -> Floats:
        # In logs, and never quite 0, because t_k underflows for a small γ.
        values: Floats = np.exp(np.maximum(np.log(n) / 2 - np.log(ranks) / gammas[:, None], -80))
        return values

    low = margins.crossings(limits, len(gammas))
    next_margin = np.where(low < n, margins.order_statistics(np.minimum(low + 1, n)), 1)
    by_margin = n ** (gammas / 2 - 1) / np.minimum(next_margin, 1) ** gammas
    bounds = np.minimum(np.maximum(low / n, by_margin), 1)
    return (n ** (gammas / 2 - 1) / bounds) ** (1 / gammas), bounds


def _checked(margins: ArrayLike, gamma: float) -> tuple[Margins, Floats]:
    return Margins.of(finite_array("margins", margins)), np.array([in_range("gamma", gamma, 0, 1, "(]")])
