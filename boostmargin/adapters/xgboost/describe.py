"""An XGBoost model and its training matrix as a `Fit`."""

import json
import weakref
from functools import partial
from typing import Any

import numpy as np
from xgboost import Booster, DMatrix, QuantileDMatrix, __version__

from boostmargin.adapters.base import OFFSETS, not_a_classifier, unknown_loss
from boostmargin.adapters.noise import noise_from_bins, noise_from_features
from boostmargin.adapters.xgboost.bins import binned_reader, dense, estimator_reader, evenly_spaced
from boostmargin.arrays import Floats, Ints
from boostmargin.engine.fit import Fit, Loss, Need, Settings
from boostmargin.engine.labels import class_codes
from boostmargin.engine.workers import Workers
from boostmargin.errors import UnsupportedError

_VERSION = tuple(map(int, __version__.split(".")[:2]))
LOSSES: dict[str, Loss | None] = {
    "binary:logistic": "logistic",
    "binary:logitraw": "logistic",
    "reg:logistic": "logistic",
    "binary:hinge": None,
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
READABLE_QUANTILE_ROWS = 20_000
"""A quantile matrix gives its features only whole, which is not worth the memory past this many rows."""


def describe(booster: Booster, matrix: DMatrix, workers: Workers, custom_objective: bool = False) -> Fit:
    """Everything but what the caller knows better: earlier rounds, their scores and the round limit."""
    learner = json.loads(booster.save_config())["learner"]
    objective, model = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in LOSSES and not (custom_objective and objective.startswith("reg:")):
        raise not_a_classifier(objective, "'binary:logistic' or 'multi:softprob'")
    if int(model["num_target"]) > 1:
        raise UnsupportedError(
            "Margins need one label a row, and this fit is multilabel. Fit one model a label."
        )
    outputs = max(1, int(model["num_class"]))
    if workers.total(matrix.get_label().size != matrix.num_row()):
        raise ValueError("The training matrix has no labels. Pass label= to DMatrix.")
    labels = class_codes(matrix.get_label(), max(2, outputs), workers)

    booster_config = learner["gradient_booster"]
    tree_config = booster_config.get("gbtree", booster_config)
    # The saved configuration hides process_type, but not that no updater grows trees.
    if "grow" not in tree_config.get("gbtree_train_param", {}).get("updater_seq", "grow"):
        raise UnsupportedError(
            "process_type='update' rewrites trees and adds no round. Leave out the callback."
        )
    loss = None if custom_objective else LOSSES[objective]
    intercept = _intercept(model["base_score"], objective, outputs)
    fit = Fit(
        host="XGBoost",
        labels=labels,
        classes=max(2, outputs),
        initial_scores=intercept[:, None],
        intercept=intercept,
        feature_count=booster.num_features(),
        settings=_settings(tree_config.get("tree_train_param"), loss),
        weights=_weights(matrix, labels, learner["objective"], workers),
        float32_features=True,
        workers=workers,
    )
    dropout = booster_config.get("dart_train_param", {})
    if booster_config["name"] == "gblinear":
        fit.rewrites_trees = True
        fit.lack("a linear booster has no trees.", Need.TREES)
    elif float(dropout.get("rate_drop", 0)) or int(dropout.get("one_drop", 0)):
        fit.rewrites_trees = True
    elif int(tree_config["gbtree_model_param"]["num_parallel_tree"]) > 1:
        fit.lack("with num_parallel_tree, a row's step cannot be traced to its leaves.", Need.GRADIENTS)
    elif outputs > 1 and learner["learner_train_param"]["multi_strategy"] == "multi_output_tree":
        fit.lack("vector leaves keep no hessian for each class.", Need.GRADIENTS)
    if loss is None:
        fit.lack(unknown_loss("a custom objective" if custom_objective else objective), Need.GRADIENTS)
    offsets = matrix.get_base_margin()
    if workers.total(offsets.size):
        fit.initial_scores = offsets.reshape(len(labels), outputs).T
        fit.lack(OFFSETS, Need.MARGINS, Need.HOLDOUT)
    if Need.TREES not in fit.lacks:
        _describe_features(fit, matrix)
        if fit.initial_scores.shape[1] == 1:  # Offsets would be added to what the reader predicts.
            fit.binned_features = partial(binned_reader, booster, weakref.proxy(matrix))
    return fit


def require_cut_at_zero(model: object) -> None:
    """`model` is the scikit-learn estimator, if there is one."""
    if getattr(model, "objective", None) == "binary:logitraw":
        raise UnsupportedError(
            "With objective='binary:logitraw', XGBClassifier.predict cuts the score at 0.5, not 0, so "
            "margins would describe another classifier. Use 'binary:logistic', which trains on the same loss."
        )


def _describe_features(fit: Fit, matrix: DMatrix) -> None:
    # Weakly, so that an interrupted fit does not keep the training data alive.
    source = weakref.proxy(matrix)
    categorical = [j for j, kind in enumerate(matrix.feature_types or ()) if kind == "c"]
    if categorical:
        bins = np.diff(matrix.get_quantile_cut()[0])
        fit.categories = {j: int(bins[j]) - 1 for j in categorical}
        fit.vocabularies = tuple(bins[categorical].tolist())
    if type(matrix) is DMatrix and _can_slice(matrix):
        fit.features = lambda rows: raw_features(source, rows)
    elif exact := estimator_reader(matrix):
        fit.features = exact
    elif type(matrix) is QuantileDMatrix and fit.rows <= READABLE_QUANTILE_ROWS:
        fit.features = lambda rows: evenly_spaced(dense(source.get_data()[rows]), source)
    if type(matrix) is not DMatrix:
        fit.lack("a quantile matrix keeps only binned features. Pass data=(X, y).", Need.RAW_FEATURES)

    def noise_level() -> float:
        if fit.features:
            return noise_from_features(partial(_pooled_features, fit), fit.rows)
        return noise_from_bins(np.diff(source.get_quantile_cut()[0]).astype(np.intp) - 1)

    fit.noise_level = noise_level


def _pooled_features(fit: Fit, rows: Ints) -> Floats:
    """Rows numbered across all workers. One shard alone may be small, or unlike the rest."""
    assert fit.features is not None
    local = rows - fit.workers.each(len(fit.labels))[: fit.workers.rank].sum()
    mine = (local >= 0) & (local < len(fit.labels))
    table = np.zeros((len(rows), fit.feature_count), np.float32)
    if mine.any():
        table[mine] = fit.features(local[mine])
    return fit.workers.total(table)


def raw_features(matrix: DMatrix, rows: Ints) -> Floats:
    return dense(matrix.slice(rows).get_data())


def _can_slice(matrix: DMatrix) -> bool:
    """External memory is a plain `DMatrix` too, and shows itself only by refusing."""
    try:
        matrix.slice([])
    except ValueError:
        return False
    return True


def _intercept(base_score: str, objective: str, outputs: int) -> Floats:
    base = np.array(base_score.strip("[]").split(","), float)
    if objective.endswith(":logistic"):
        base = np.log(base / (1 - base))
    return np.broadcast_to(base, outputs)


def _weights(matrix: DMatrix, labels: Ints, objective: dict[str, Any], workers: Workers) -> Floats | None:
    weights = matrix.get_weight() if workers.total(matrix.get_weight().size) else None
    positive = float(objective.get("reg_loss_param", {}).get("scale_pos_weight", 1))
    if positive == 1:
        return weights
    return np.where(labels == 1, np.float32(positive), np.float32(1)) * (1 if weights is None else weights)


def _settings(given: dict[str, str] | None, loss: Loss | None) -> Settings:
    if given is None:
        return Settings(loss)
    uniform = given["sampling_method"] == "uniform"
    return Settings(
        loss=loss,
        learning_rate=float(given["eta"]),
        l2=float(given["lambda"]),
        l1=float(given["alpha"]),
        max_step=float(given["max_delta_step"]),
        hessian_factor=2 if loss == "softmax" else 1,
        absolute_hessian=loss == "softmax" and _VERSION >= (3, 5),
        row_fraction=float(given["subsample"]) if uniform else 1,
    )
