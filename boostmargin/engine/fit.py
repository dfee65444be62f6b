"""What an adapter tells the engine about a fit, once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Literal

import numpy as np

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.engine.workers import Workers

Loss = Literal["logistic", "softmax", "one_vs_all", "exponential"]


class Need(Enum):
    """Something that a bound relies on and that a fit may lack."""

    TREES = auto()
    """The scores are sums of constant-leaf trees that the adapter can read."""
    MARGINS = auto()
    """Those trees and an intercept are the whole model, so margins can be normalised."""
    GRADIENTS = auto()
    """Each round is one step on a known loss, which is never revised."""
    RAW_FEATURES = auto()
    """`Fit.features` gives the rows as the user gave them, not binned."""
    INDEPENDENT_ROWS = auto()
    """Nothing shows that the rows are copies or come in groups."""
    TRAINING_ROWS = auto()
    """Nothing shows that a replay was given other rows than the model was trained on."""
    HOLDOUT = auto()
    """The user passed `holdout=`."""
    UNSEEN_HOLDOUT = auto()
    """Nothing suggests that the model has seen those rows, or copies of them."""


@dataclass(frozen=True)
class Settings:
    """The host's parameters in the first round, under one spelling."""

    loss: Loss | None = None
    learning_rate: float = 1.0
    l2: float = 0.0
    l1: float = 0.0
    max_step: float = 0.0
    """The cap on a leaf before the learning rate; 0 for none."""
    sigmoid: float = 1.0
    """Probabilities are those of `sigmoid * score`."""
    hessian_factor: float = 1.0
    """What the host multiplies p(1 - p) by."""
    absolute_hessian: bool = False
    """The host takes |p - y| for the hessian instead, as XGBoost's softmax does from 3.5."""
    row_fraction: float = 1.0
    """The share of rows, and so of the hessian, that a tree sees. It is 1 for GOSS, which reweights."""
    goss_weight: float = 1.0
    """What GOSS multiplies the sampled rows of small gradient by, once the learning rates sum to 1."""
    best_first: bool = False
    """Trees grow by their best leaf, not level by level, and categorical splits are smoothed."""
    least_patience: int = 5
    """The shortest default patience that suits the host's curves."""


@dataclass(frozen=True)
class Copies:
    """What `engine.copies` found among the rows."""

    counts: Floats
    """How many times each row is present, nearly or exactly."""
    scored: Floats | None
    """If some rows were made up: how many rows each one answers for in an estimate, which is 0 for those."""
    note: str
    doubt: str
    """Why the counts are good enough to stop on, but not to estimate the error with. Empty if they are."""


@dataclass
class Fit:
    """The rows and settings of one fit. Per-row arrays cover this worker's rows."""

    host: str
    labels: Ints
    """From 0 to `classes - 1`."""
    classes: int
    initial_scores: Floats
    """Before the first watched round: shape (outputs, rows), or (outputs, 1) if all rows start alike."""
    intercept: Floats
    """What the model adds to its trees, shape (outputs,). A binary model has one output."""
    feature_count: int
    settings: Settings = field(default_factory=Settings)
    weights: Floats | None = None
    """The weight of each row in the loss, class weights included."""
    earlier_rounds: int = 0
    """Rounds that the model had before this fit continued it."""
    round_limit: int | None = None
    """The last round that the host means to train, earlier rounds included."""
    categories: Mapping[int, int] = field(default_factory=dict)
    """For each natively categorical feature, the levels seen in these rows."""
    vocabularies: tuple[int, ...] = ()
    """The number of levels of each column with learned codes, where any other level is read as missing."""
    float32_features: bool = False
    """The host rounds features to float32 before it compares them."""
    relative_scores: bool = False
    """A row's scores are known only up to a constant shared by its classes."""
    least_exact_margin: float = -np.inf
    """The host's scores saturate: a raw margin read as below this may really be lower still."""
    rewrites_trees: bool = False
    """Later rounds rescale earlier trees, as DART does."""
    features: Callable[[Ints], Floats] | None = None
    """Given rows as a dense array with NaN for missing, if the host still has them."""
    binned_features: Callable[[], Callable[[Ints], Floats]] | None = None
    """Prepares a rough stand-in for `features`, good enough to recognise copied rows."""
    noise_level: Callable[[], float] | None = None
    """The best stump's statistic on random signs (see `adapters.noise`)."""
    groups: Ints | None = None
    """Rows that belong together share a code. The engine fills this in from `groups=`."""
    copies: Copies | None = None
    """The engine fills this in, if there is no `groups=` and it notices copied rows."""
    kept: Bools | None = None
    """Which of the user's rows these are, if the host dropped some."""
    lacks: dict[Need, str] = field(default_factory=dict)
    """Why each unmet need is unmet. Adding one during the fit withdraws the bounds that rely on it."""
    workers: Workers = field(default_factory=Workers)

    @property
    def outputs(self) -> int:
        return len(self.intercept)

    @cached_property
    def class_counts(self) -> Ints:
        """Over all workers."""
        return self.workers.total(np.bincount(self.labels, minlength=self.classes))

    @cached_property
    def rows(self) -> int:
        """Over all workers."""
        return int(self.class_counts.sum())

    @property
    def majority_error(self) -> float:
        """The error of always guessing the commonest class."""
        return 1 - int(self.class_counts.max()) / self.rows

    @property
    def weighted_majority_error(self) -> float | None:
        if self.weights is None:
            return None
        by_class = self.workers.total(np.bincount(self.labels, self.weights, self.classes))
        return float(1 - by_class.max() / by_class.sum()) if by_class.any() else None

    def lack(self, reason: str, *needs: Need) -> None:
        """Record unmet needs, keeping the first reason given for each."""
        for need in needs:
            self.lacks.setdefault(need, reason)
