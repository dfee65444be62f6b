"""Every fitted number of the method. `benchmarks/fit_constants.py` prints them."""

from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Terms(NamedTuple, Generic[T]):
    """The logarithm of a split's charge is a weighted sum of these. `charges.py` defines each."""

    # A search among near-ties charges sqrt(noise level * statistic * freshness), so that
    # in theory these are 2.08, 1, 0.5, 0.5 and 0.
    base: T
    noise: T
    strength: T
    fresh: T
    fresh_size: T
    # A split that stands clear of the noise would have been made without the row. On pure noise none does.
    signal: T
    repeated_signal: T
    no_signal_yet: T
    absolute_hessian: T
    # The statistic is a poorer guide where the two sides' residuals are uneven.
    lopsided: T
    # The host searches more, or less, than the stump that the noise level is measured with.
    recurring: T
    age: T
    best_first_age: T
    rows: T
    bagging: T
    subset: T


class Constants(NamedTuple):
    exponents: Terms[float]
    sampling_variance: float
    """Of the error estimate, as a multiple of a binomial's."""
    method_variance: float
    """The method's own part of it, relative to the square of what the pulls add to the training error."""


FITTED = Constants(
    Terms(
        base=1.87,
        noise=1.169,
        strength=0.648,
        fresh=0.405,
        fresh_size=0.12,
        signal=-0.678,
        repeated_signal=-1.358,
        no_signal_yet=0.262,
        absolute_hessian=0.085,
        lopsided=0.576,
        recurring=0.161,
        age=-0.051,
        best_first_age=0.06,
        rows=0.053,
        bagging=0.418,
        subset=0.387,
    ),
    sampling_variance=2.1,
    method_variance=0.044,
)

HEAVY_ROWS = 0.2
"""Set by hand: a row's pull loses this power of its weight's excess over the typical one in its class."""
SHADOW_SPEED = 1 / 12
"""Set by hand. Times the learning rate and the noise level: a tree that searches more uses up noise sooner."""
