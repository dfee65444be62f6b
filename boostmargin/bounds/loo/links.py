"""Probabilities and losses from logits of shape (..., outputs, rows), in float32 and without overflow."""

import numpy as np

from boostmargin.arrays import Floats, Ints

_LARGEST_LOGIT = 40


class Link:
    """The model's way from scores to class probabilities, for rows with these labels."""

    def __init__(self, labels: Ints, outputs: int, *, softmax: bool) -> None:
        self._softmax = softmax and outputs > 1
        classes = np.arange(outputs)[:, None] if outputs > 1 else np.ones((1, 1), int)
        self._targets = (labels == classes).astype(np.float32)
        self._signs = 2 * self._targets - 1
        self._own = labels.astype(np.intp) * len(labels) + np.arange(len(labels))

    def contrasts(self, shares: Floats, priors: Floats) -> Floats:
        """Weights, of shape (outputs * rows,), that sum logits to their covariance with the labels."""
        centred: Floats = self._targets - priors[-len(self._targets) :, None]
        return (centred * shares).astype(np.float32).ravel()

    def residuals(self, logits: Floats) -> tuple[Floats, Floats]:
        """y - p, and p(1 - p)."""
        if self._softmax:
            chances = self.probabilities(logits)
            # The rivals' sum keeps the digits that 1 - p loses on a row that is well fitted.
            residuals = chances * (self._targets - 1)
            residuals -= self._targets * residuals.sum(axis=-2, keepdims=True)
            size = np.abs(residuals, out=chances)
        else:
            size = _exp(logits * self._signs)
            size += 1
            np.reciprocal(size, out=size)
            residuals = size * self._signs
        size *= 1 - size
        return residuals, size

    def probabilities(self, logits: Floats) -> Floats:
        """For every class, so a binary model's one output becomes two."""
        if logits.shape[-2] == 1:
            logits = np.concatenate([np.zeros_like(logits), logits], axis=-2)
        elif not self._softmax:
            logits = -np.logaddexp(0, -logits)
        odds = _exp(logits - logits.max(axis=-2, keepdims=True))
        odds /= odds.sum(axis=-2, keepdims=True)
        return odds

    def losses_and_margins(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each row's log loss, and the lead of its own class, from shape (rounds, outputs, rows)."""
        rounds, outputs, rows = logits.shape
        if outputs == 1:
            margins = logits[:, 0] * self._signs
            inverse = _exp(-margins)
            inverse += 1
            return np.log(inverse, out=inverse), margins
        leads = logits if self._softmax else -np.logaddexp(0, -logits)
        leads = leads - leads.reshape(rounds, outputs * rows).take(self._own, axis=1)[:, None]
        losses = np.log(_exp(leads.copy()).sum(axis=1))
        leads -= self._targets * np.float32(1e30)
        return losses, -leads.max(axis=1)


def _exp(logits: Floats) -> Floats:
    """In place, and within bounds."""
    powers: Floats = np.exp(logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT, out=logits), out=logits)
    return powers
