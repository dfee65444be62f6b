"""What replays share: a fitted model's scores, round by round, from the leaves that rows fall in."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostmargin.adapters.base import Adapter
from boostmargin.adapters.tally import FilledTree, Mass, Tally
from boostmargin.arrays import Floats
from boostmargin.engine.batch import Round
from boostmargin.engine.fit import Fit, Need

OPENING_ROUNDS, SAMPLED_OPENING_ROUNDS = 8, 32
"""The rounds that show whether these are the training rows. Trees grown on samples show it more slowly."""
LEAVES_AT_ONCE, FEWEST_TREES_AT_ONCE = 3_200_000, 4
"""Rows times trees to read in one call, unless that is so few trees that the calls would cost the most."""
OTHER_ROWS = (
    "the model's first trees were not grown on these rows, labels and weights. "
    "Pass the training rows with their sample_weight, and other rows as holdout=."
)


class Replay(Adapter):
    """The base of an adapter for a fitted model. Implement `outline`, `trees` and `leaves`."""

    mass: Mass | None = "hessian"
    """What the host summed over each leaf's rows, which shows whether these are the same rows."""
    plain_steps = False
    """Each leaf is a rate times G / (H + λ), with no constraint, so labels can be checked exactly."""
    checked_rounds = math.inf
    """After this round the host's masses cannot be worked out from the rows."""
    rounds_per_sample = 1
    """For how long the host keeps one sample of the rows."""
    trees_at_once = 32
    """Each call to the host has a cost per row, and each tree read at once takes memory per row."""
    dtype: type = np.float64
    """In which the host adds up scores."""

    def __init__(
        self, X: Any, y: Any, sample_weight: Any, *, rounds: int, classes: NDArray[Any] | int
    ) -> None:
        """`classes` is the model's labels in order, or their number if it does not keep them."""
        if rounds < 1:
            raise ValueError("The model has no rounds yet. Fit it before passing it to analyze.")
        self.rounds = rounds
        self.class_names = None if isinstance(classes, int) else classes.tolist()
        self.classes = classes if isinstance(classes, int) else len(classes)
        self.X, self.labels = self.prepare(X), self.encode(y, self.classes)
        self.weights = None if sample_weight is None else np.asarray(sample_weight, float)
        affordable = max(FEWEST_TREES_AT_ONCE, LEAVES_AT_ONCE // len(self.labels))
        self.trees_at_once = min(self.trees_at_once, affordable)

    @abstractmethod
    def outline(self) -> Fit:
        """The fit of `self.X`, `self.labels` and `self.weights`, taking them for the training rows."""

    @abstractmethod
    def leaves(self, X: Any, start: int, stop: int) -> NDArray[Any]:
        """The host's number of each row's leaf in each of `trees(start, stop)`, shape (trees, rows)."""

    def prepare(self, X: Any) -> Any:
        """The user's features, checked, in the form that `leaves` takes."""
        return X

    def leaf_masses(self, start: int, stop: int) -> Floats:
        """The `mass` that the host recorded for each leaf of `trees(start, stop)`."""
        return self.trees(start, stop).hessian

    def recognises_rows(self) -> bool:
        """Whether the opening rounds could have been grown on these rows."""
        if self.mass is None or self.checked_rounds < 1:
            return True
        return self.explains(self.opening())

    def explains(self, tally: Tally) -> bool:
        """Whether the stated settings lead from these rows to what the host recorded."""
        settings, samples = self.fit.settings, len(np.unique(tally.round))
        if not tally.masses_fit(settings.row_fraction, samples):
            return False
        plain = self.plain_steps and settings.row_fraction == 1 and not (settings.l1 or settings.max_step)
        if plain and not self.fit.rewrites_trees and Need.GRADIENTS not in self.fit.lacks:
            return tally.starts_with_newton_step(settings.l2)
        return tally.follows_labels(settings.row_fraction)

    def see(self, trees: list[FilledTree], scores: Floats) -> None:
        """Given each round's trees and the scores before it. Checks a few: training may have moved on."""
        number, fit = trees[0].round, self.fit
        samples, age = divmod(number - 1, self.rounds_per_sample)
        due = not age and (samples.bit_count() == 1 or number + self.rounds_per_sample > self.rounds)
        if (
            due
            and OPENING_ROUNDS < number <= self.checked_rounds
            and self.mass
            and Need.GRADIENTS not in fit.lacks
        ):
            tally = Tally.of([(trees, scores)], fit, self.mass, self.leaf_masses(number - 1, number))
            if not tally.masses_fit(fit.settings.row_fraction):
                fit.lack(f"by round {number} training had moved on to other rows or weights.", Need.GRADIENTS)

    def describe(self) -> Fit:
        self.fit = fit = self.outline()
        fit.round_limit = self.rounds
        if Need.TRAINING_ROWS not in fit.lacks and not self.recognises_rows():
            fit.lack(OTHER_ROWS, Need.TRAINING_ROWS)
        self._stages = self.stages(self.X)
        return fit

    def read(self) -> Round | None:
        return next(self._stages, None)

    def stages(self, X: Any) -> Iterator[Round]:
        """The model's scores after each round, or after the last alone if it rescaled its earlier trees."""
        for trees, before, after in self._walk(X, self.rounds):
            if X is self.X:
                self.see(trees, before)
            if not self.fit.rewrites_trees or trees[0].round == self.rounds:
                yield Round(trees[0].round, after)

    def opening(self) -> Tally:
        """What these rows add up to in the leaves of the first rounds."""
        assert self.mass is not None
        wanted = OPENING_ROUNDS if self.fit.settings.row_fraction == 1 else SAMPLED_OPENING_ROUNDS
        count = 1 if self.fit.rewrites_trees else int(min(self.rounds, self.checked_rounds, wanted))
        # Trees soon fit a sample that is kept, so only a fresh one is a fair draw of the rows' hessians.
        fresh = islice(self._walk(self.X, count), 0, None, self.rounds_per_sample)
        recorded = [self.leaf_masses(start, start + 1) for start in range(0, count, self.rounds_per_sample)]
        return Tally.of((step[:2] for step in fresh), self.fit, self.mass, np.concatenate(recorded))

    def scorer(self, X: Any) -> Callable[[int], Floats]:
        stages = self.stages(self.prepare(X))
        return lambda number: next(stage.scores for stage in stages if stage.number == number)

    def starting_scores(self, X: Any) -> Floats:
        """Before the first round, shape (outputs, rows) or (outputs, 1)."""
        return self.fit.intercept[:, None]

    def fill(self, X: Any, start: int, stop: int) -> Iterator[FilledTree]:
        """The trees of rounds `start + 1` to `stop`, with the rows of `X` in their leaves."""
        return FilledTree.each(self.trees(start, stop), self.leaves(X, start, stop), self.dtype)

    def _walk(self, X: Any, rounds: int) -> Iterator[tuple[list[FilledTree], Floats, Floats]]:
        """Each round's trees, with the scores before and after them."""
        scores: Floats = self.starting_scores(X).astype(self.dtype)
        at_once = max(1, self.trees_at_once // self.fit.outputs)
        for start in range(0, rounds, at_once):
            for _, grown in groupby(self.fill(X, start, min(start + at_once, rounds)), attrgetter("round")):
                trees = list(grown)
                before = np.broadcast_to(scores, (len(scores), len(trees[0].leaf)))
                scores = before.copy()
                for tree in trees:
                    scores[tree.output] += tree.value[tree.leaf]
                yield trees, before, scores
