"""How well clusters or predictions agree with the true classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

NO_CLASS = -1  # noise, or a cluster that no class is left for


def match_clusters(clusters: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    """Each row's class under the one-to-one matching that gets most rows right."""
    counts = np.zeros((clusters.max() + 1, classes), np.int64)
    is_known = (clusters >= 0) & (truth >= 0)
    np.add.at(counts, (clusters[is_known], truth[is_known]), 1)
    matched = np.full(len(counts) + 1, NO_CLASS)  # noise, numbered -1, finds the last
    rows, columns = linear_sum_assignment(counts, maximize=True)
    matched[rows] = columns
    return matched[clusters]


def agreement(predicted: np.ndarray, truth: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Rows without a true class are skipped. A class that is never predicted has precision 0.

    The confusion matrix has a row for each true class, and a column for each class; `unassigned` counts the
    rest of each row.
    """
    confusion = np.zeros((len(classes), len(classes) + 1), np.int64)
    np.add.at(confusion, (truth[truth >= 0], predicted[truth >= 0]), 1)
    right, support, claimed = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)[:-1]
    measures = {
        "precision": right / np.maximum(claimed, 1),
        "recall": right / np.maximum(support, 1),
        "f1": 2 * right / np.maximum(support + claimed, 1),
    }
    return {
        "accuracy": float(right.sum() / support.sum()),
        "correct": int(right.sum()),
        "scored": int(support.sum()),
        "macro": {name: float(values.mean()) for name, values in measures.items()},
        "weighted": {name: float(values @ support / support.sum()) for name, values in measures.items()},
        "by_class": {
            title: {name: float(values[at]) for name, values in measures.items()} | {"rows": int(support[at])}
            for at, title in enumerate(classes)
        },
        "confusion": confusion[:, :-1].tolist(),
        "unassigned": confusion[:, -1].tolist(),
    }


def majority_agreement(truth: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """The baseline of always answering the largest class."""
    largest = int(np.bincount(truth[truth >= 0]).argmax())
    return {"class": classes[largest], **agreement(np.full(len(truth), largest), truth, classes)}
