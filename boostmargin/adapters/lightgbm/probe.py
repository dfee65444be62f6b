"""The noise level of features that only LightGBM still has, measured by its own split search."""

from collections.abc import Container, Mapping

import numpy as np
from lightgbm import Booster, Dataset

from boostmargin.adapters import noise


def probe_noise_level(train_set: Dataset, given: Mapping[str, str], categorical: Container[int]) -> float:
    """Grow one stump for each draw of signs, on a sample of the binned rows. Its gain is the statistic."""
    features = range(train_set.num_feature())
    if not any(map(train_set.feature_num_bin, features)):
        return 0.0
    rows = noise.sample_rows(train_set.num_data())
    sample = train_set.subset(rows.tolist()).construct()
    sample.set_field("init_score", None)
    sample._predictor = None  # Or the probe would begin with the trees of a model that is being continued.
    parameters = {
        "objective": "none",
        "num_class": noise.DRAWS,
        "num_leaves": 2,
        "min_data_in_leaf": noise.LEAST_ROWS_A_SIDE,
        # A categorical split searches far more, and is priced by its own number of levels.
        "feature_contri": [float(feature not in categorical) for feature in features],
        "force_col_wise": True,
        "verbosity": -1,
        # The thread count and the log level are global, so the one is kept and the other put back.
        "num_threads": given["num_threads"],
    }
    probe = Booster(parameters, sample)
    signs = noise.random_signs(len(rows))
    probe.update(fobj=lambda *_: (signs, np.ones_like(signs)))
    probe.reset_parameter({"verbosity": given["verbosity"]})
    return float(probe.feature_importance("gain").sum()) / noise.DRAWS
