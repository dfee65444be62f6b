"""Leave-one-out scores for AdaBoost and SAMME, whose rounds are votes and not gradient steps.

To first order, a row of boosting weight D adds κ D K/(K - 1) to the logit of its own class, with κ = 1 for
its say in α. Its say in the choice of the stump raises κ, the more so the wider the search, and less where
earlier stumps have used the same noise up.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boostmargin.adapters.noise import level_of
from boostmargin.arrays import Floats
from boostmargin.bounds.base import Meter
from boostmargin.bounds.loo.links import Link
from boostmargin.bounds.loo.metrics import Z_90, Metrics
from boostmargin.bounds.loo.sample import Sample
from boostmargin.engine.batch import Batch, Round
from boostmargin.engine.fit import Fit
from boostmargin.engine.options import Options
from boostmargin.engine.trees import Trees


class Exponents(NamedTuple):
    """The logarithm of κ is a weighted sum of the terms that `Ballot.count` gives, in this order."""

    base: float
    noise: float
    rows: float
    weakness: float
    same_stump: float
    same_feature: float


# These are fitted by benchmarks/adaboost_stopping.py.
EXPONENTS = Exponents(base=0.99, noise=1.4, rows=-0.16, weakness=0.31, same_stump=-0.74, same_feature=-0.19)
ERROR_STRETCH = 1.4
"""The pull is an average: mostly nothing, now and then a whole vote. That costs more errors than a shift."""
SAMPLING_VARIANCE, METHOD_VARIANCE = 3.0, 0.01
"""Of the error estimate: as a multiple of a binomial's, and of the square of what the pulls add."""

TYPICAL_NOISE, TYPICAL_ROWS, MOST_FITTED_ROWS = 8, 1000, 4000
CLEAR_OF_NOISE = 1.8
"""Pure noise seldom takes a stump's statistic past this multiple of the noise level."""
GUESSED_ROWS = 4
"""The error counts this many more rows at chance. Very few rows are split perfectly whatever the truth."""
_TINY = 1e-18


@dataclass(frozen=True)
class Votes:
    """All that the pulls of some rounds depend on, but for the fitted constants."""

    says: Floats
    """Each row's pull at κ = 1, shape (rounds, rows)."""
    margins: Floats
    variance: Floats
    """What each round adds to the sampling variance of a margin at κ = 1."""
    least_kappa: Floats
    terms: Floats

    def kappa(self, exponents: Exponents = EXPONENTS) -> Floats:
        parts = np.array(exponents)[:, None] * self.terms
        fresh = np.maximum(np.exp(parts[:-2].sum(axis=0)), self.least_kappa)
        kappa: Floats = fresh * np.exp(parts[-2:].sum(axis=0))
        return kappa


class Ballot:
    """Gathers the `Votes` of one fit, batch after batch, from a sample of its rows."""

    def __init__(self, fit: Fit, sample: Sample) -> None:
        self._classes, self._sample, self._noise = fit.classes, sample, max(level_of(fit), 1)
        self._log_total = np.log(fit.rows if fit.weights is None else fit.weights.sum(dtype=float))
        self._own = sample.labels * len(sample.rows) + np.arange(len(sample.rows))
        own = sample.labels == np.arange(fit.classes)[:, None]
        self.towards_own = (own if fit.outputs > 1 else np.where(own[1:], 1, -1)).astype(np.float32)
        self._won, self._cast = np.zeros((1, len(sample.rows)), np.float32), 0.0
        self._times: Counter[Hashable] = Counter()
        self._rows = self._strongest = 0.0

    def count(self, trees: Trees, logits: Floats) -> Votes:
        """`logits` are those after each of these trees' rounds, shape (rounds, outputs, rows)."""
        sample, classes = self._sample, self._classes
        firsts = np.flatnonzero(np.diff(trees.round, prepend=0))
        vote = np.maximum.reduceat(np.abs(trees.value), trees.first_leaf[firsts])
        if logits.shape[1] == 1:
            margins = logits[:, 0] * self.towards_own
            cast = np.cumsum([self._cast, *vote])[1:]
            won, self._cast = (margins + cast[:, None].astype(np.float32)) / 2, cast[-1]
        else:
            won = logits.reshape(len(logits), -1).take(self._own, axis=1)
            margins = won - (logits - self.towards_own * np.float32(1e30)).max(axis=1)
        won, self._won = np.concatenate([self._won, won]), won[-1:]

        # A vote gives the stump's error, and so the sum of all rows' weights, which the sample need not.
        odds = classes - 1 + np.exp(vote)
        log_totals = np.cumsum([self._log_total, *np.log(classes / odds)])
        self._log_total = log_totals[-1]
        weights = np.exp(np.maximum(-log_totals[:-1, None].astype(np.float32) - won[:-1], -40))
        weights *= sample.weights
        says = weights * sample.copies
        if sample.groups is not None:
            results = np.where(np.diff(won, axis=0) > vote[:, None] / 2, classes - 1, -1)
            together = [np.bincount(sample.groups, each)[sample.groups] for each in weights * results]
            says = (together / results).astype(np.float32)
        noise = (weights * says) @ sample.stands_for + _TINY
        if sample.groups is not None:
            noise = np.maximum(noise, np.square(weights) @ sample.stands_for)
        statistic = (classes - 1) * np.square(1 - classes / odds) / noise
        # At κ = z², the statistic, the pulls undo a round's whole gain, as they must while all is noise.
        strongest = np.maximum.accumulate([self._strongest, *statistic])[1:]
        self._strongest = strongest[-1]
        least = np.minimum(statistic, np.where(strongest < CLEAR_OF_NOISE * self._noise, self._noise, 1))

        self._rows = self._rows or min(1 / noise[0], MOST_FITTED_ROWS)
        same_stump, same_feature = self._count_repeats(trees, firsts.tolist())
        # Once the rows are separated, repeats scale the margins up without limit, and the pulls with them.
        separated = (margins <= 0) @ sample.stands_for == 0
        terms = np.broadcast_arrays(
            1,
            np.log(self._noise / TYPICAL_NOISE),
            np.log(self._rows / TYPICAL_ROWS),
            np.log(np.clip(statistic / self._noise, _TINY, 1)),
            np.log1p(np.where(separated, np.minimum(same_stump, 1), same_stump)),
            np.log1p(same_feature),
        )
        scale = classes / (classes - 1)
        return Votes(says * np.float32(scale), margins, noise * scale**2, least, np.array(terms))

    def _count_repeats(self, trees: Trees, firsts: list[int]) -> Floats:
        """For each round, how often the same classes met across its cut before, and its feature was cut."""
        features, thresholds = trees.splits.feature.tolist(), trees.splits.threshold.tolist()
        moves = (trees.value[trees.first_leaf] != trees.value[trees.first_leaf + trees.size - 1]).tolist()
        splits, outputs, repeats = trees.first_split.tolist(), trees.output.tolist(), []
        for first, end in zip(firsts, [*firsts[1:], len(trees)], strict=True):
            met = tuple(outputs[tree] for tree in range(first, end) if moves[tree])
            feature = features[splits[first]] if met else None
            stump = feature, met and thresholds[splits[first]], met
            repeats.append((self._times[stump], self._times[feature]))
            self._times.update((stump, feature))
        return np.transpose(repeats)


def expected_errors(
    margins: Floats, pull: Floats, variance: Floats | float, classes: int, stretch: float = ERROR_STRETCH
) -> Floats:
    """Each row's training error, plus the chance that only its pull keeps it on the right side.

    Votes put many rows on one margin, and a bare threshold would count all of those or none. So the margins
    are blurred by their sampling noise, with tanh(0.85 x) for the normal distribution's shape.
    """
    sharpness = (0.85 / np.sqrt(variance + _TINY)).astype(np.float32)
    errors: Floats = np.tanh((np.float32(stretch) * pull - margins) * sharpness)
    errors += np.tanh(margins * sharpness)
    errors /= 2
    errors += margins < 0
    errors += (margins == 0) * np.float32(1 - 1 / classes)
    return errors


def with_guesses(error: Floats, rows: float, classes: int) -> Floats:
    shrunk: Floats = (rows * error.clip(0, 1) + GUESSED_ROWS * (1 - 1 / classes)) / (rows + GUESSED_ROWS)
    return shrunk


def interval(
    error: Floats,
    train_error: Floats,
    rows: Floats | float,
    variances: tuple[float, float] = (SAMPLING_VARIANCE, METHOD_VARIANCE),
) -> Floats:
    """The two ends of a 90% interval, which is symmetric on the arcsine scale."""
    angle, trained = np.arcsin(np.sqrt([error, train_error]))
    spread = np.sqrt(variances[0] / (4 * rows) + variances[1] * np.square(angle - trained))
    ends: Floats = np.square(np.sin((angle + np.outer([-Z_90, Z_90], spread)).clip(0, np.pi / 2)))
    return ends


class VotingMeter(Meter):
    def __init__(self, fit: Fit, options: Options, *, ranks: bool) -> None:
        self._classes = fit.classes
        self._sample = sample = Sample.draw(fit, carry_all=options.per_row)
        self._ballot, self._link = Ballot(fit, sample), Link(sample.labels, fit.outputs, softmax=True)
        self._metrics = Metrics(fit, options, sample, self._link, ranks=ranks)
        self.absent = self._metrics.absent
        self.columns, self.cells = self._metrics.columns, len(sample.rows) * fit.outputs
        shares = np.column_stack([sample.stands_for, sample.stands_for * sample.weights])
        self._shares = shares / shares.sum(axis=0)
        # Left out, a row that is alone in its class takes the class with it.
        self._alone = fit.class_counts[sample.labels] <= sample.copies
        self._logits: list[Floats] = []
        self._pull, self._variance = np.zeros(len(sample.rows), np.float32), 0.0

    def observe(self, round: Round) -> None:
        self._logits.append(round.scores_of(self._sample.rows))

    def measure(self, batch: Batch) -> Mapping[str, Floats]:
        logits, self._logits = np.array(self._logits, np.float32), []
        votes = self._ballot.count(batch.trees, logits)
        kappa = votes.kappa()
        pulls = votes.says * kappa[:, None].astype(np.float32)
        for pull in pulls:
            pull += self._pull
            self._pull = pull
        variance = np.cumsum([self._variance, *kappa * votes.variance])[1:]
        self._variance = variance[-1]

        kept = slice(None) if len(batch.rounds) == len(pulls) else batch.rounds - batch.trees.round[0]
        self._left_out = logits[kept] - self._ballot.towards_own * pulls[kept, None]
        found = self._metrics.measure(batch, self._left_out)
        wrong = expected_errors(votes.margins[kept], pulls[kept], variance[kept, None], self._classes)
        wrong[:, self._alone] = 1
        rows = self._metrics.effective_rows
        error, weighted = with_guesses((wrong @ self._shares).T.astype(float), rows, self._classes)
        found |= {"loo_error": error, "loo_weighted_error": weighted}
        found["loo_error_low"], found["loo_error_high"] = interval(error, batch.train_error, rows)
        return {name: found[name] for name in found if name in self.columns or name == "loo"}

    def row_probabilities(self, index: int) -> Floats:
        return self._link.probabilities(self._left_out[index]).T
