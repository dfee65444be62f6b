"""The features of a Dataset whose raw data is freed, as nearly as its bins give them back."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
from lightgbm import Booster, Dataset

from boostmargin.adapters.frames import host_locals
from boostmargin.adapters.lightgbm.describe import raw_features
from boostmargin.adapters.lightgbm.trees import read_feature_infos
from boostmargin.arrays import Floats, Ints

GRID_POINTS = 128
MOST_SCALED_FEATURES = 500


def binned_reader(booster: Booster) -> Callable[[Ints], Floats]:
    train_set = booster.train_set
    # LGBMClassifier still holds the rows, which are quicker to read than their bins.
    call = host_locals("lightgbm.sklearn", "train_set")
    X = call.get("_X")
    if call.get("train_set") is train_set and (isinstance(X, np.ndarray) or hasattr(X, "iloc")):
        return partial(raw_features, X)
    values = _bin_values(booster) if booster.num_feature() <= MOST_SCALED_FEATURES else None

    def read(rows: Ints) -> Floats:
        order = rows.argsort()
        table = np.empty((len(rows), booster.num_feature()), np.float32)
        whole = len(rows) == train_set.num_data()
        bins = _bins(train_set if whole else train_set.subset(rows[order].tolist()).construct())
        table[order] = bins if values is None else values[np.arange(len(values)), bins]
        return table

    return read


def _bin_values(booster: Booster) -> Floats:
    """Bins are ranks, which blow up tiny differences among ties. Binning a grid maps them back to values."""
    infos = read_feature_infos(booster)
    ranges = np.array([info[1:-1].split(":") if info[0] == "[" else (0, 0) for info in infos], float)
    low, high = ranges.clip(-1e18, 1e18).T
    grid = np.linspace(low, high, GRID_POINTS)
    train_set = booster.train_set
    # LightGBM looks up categorical features by the user's names, in which it has since replaced spaces.
    given = {name.replace(" ", "_"): name for name in train_set.categorical_feature if isinstance(name, str)}
    names = [given.get(name, name) for name in booster.feature_name()]
    binned = _bins(
        Dataset(grid, reference=train_set, params=train_set.params, feature_name=names).construct()
    )
    bins = np.arange(max(1, *map(train_set.feature_num_bin, range(len(names)))))
    values = np.tile(bins.astype(np.float32), (len(names), 1))
    sides = np.add.outer([-0.01, 0.01], bins)
    for j in np.flatnonzero(low < high).tolist():
        # A bin stands midway between its first and last points. The only one past the grid is for missing.
        values[j] = np.interp(sides, binned[:, j], grid[:, j]).sum(axis=0) / 2
        values[j, binned[-1, j] + 1 :] = np.nan
    return values


def _bins(dataset: Dataset) -> Ints:
    """LightGBM gives them only as a text file, whose last lines are the rows, with NA for unused features."""
    folder = TemporaryDirectory()
    path = Path(folder.name, "bins.txt")
    dataset._dump_text(path)
    lines = path.read_bytes().replace(b"NA", b"0").splitlines()[-dataset.num_data() :]
    # Removing a folder can wait on the disk for longer than all the rest takes.
    Thread(target=folder.cleanup).start()
    return np.loadtxt(lines, np.intp, delimiter=",", usecols=range(dataset.num_feature()), ndmin=2)
