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
    favourite_signal: T
    no_signal_yet: T
    absolute_hessian: T
    # Cuts that have been made before, which freshness alone does not price.
    recurring: T
    repeated_heavy: T
    repeated_absolute: T
    # The host searches more, or less, than the stump that the noise level is measured with.
    extreme_mass: T
    root_mass: T
    restrained_size: T
    best_first_age: T
    bagged_strength: T
    subset: T


class Constants(NamedTuple):
    exponents: Terms[float]
    sampling_variance: float
    """Of the error estimate, as a multiple of a binomial's."""
    method_variance: float
    """The method's own part of it, relative to the square of what the pulls add to the training error."""


FITTED = Constants(
    Terms(
        base=1.802,
        noise=1.016,
        strength=0.571,
        fresh=0.629,
        fresh_size=0.046,
        signal=-0.561,
        repeated_signal=-3.36,
        favourite_signal=-0.21,
        no_signal_yet=0.128,
        absolute_hessian=0.117,
        recurring=0.227,
        repeated_heavy=-0.027,
        repeated_absolute=-0.016,
        extreme_mass=0.019,
        root_mass=-0.207,
        restrained_size=0.055,
        best_first_age=0.022,
        bagged_strength=-0.408,
        subset=0.726,
    ),
    sampling_variance=2.575,
    method_variance=0.019,
)

HEAVY_ROWS = 0.2
"""Set by hand: a row's pull loses this power of its weight's excess over the typical one in its class."""
RESTRAINED_AGE = 0.02
"""Set by hand, since few fitted models run so long. Without it, LightGBM under strong L2 may never stop."""
SHADOW_SPEED = 1 / 12
"""Set by hand. Times the learning rate and the noise level: a wider search uses up noise sooner."""
