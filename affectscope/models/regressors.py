"""scikit-learn's regressors: how each is fitted, and how it becomes plain arrays."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVR

from affectscope.models.terms import Linear, Network, Polynomial, SupportVectors, Term, Trees
from affectscope.stream.arrays import Floats

# Neighbouring rows say nearly the same, so penalties and leaves are set as shares of the rows.
RIDGE_PENALTY = 0.15
_SEED = 0


class Fitted(NamedTuple):
    """A regressor twice over: as scikit-learn runs it, and as terms plus an intercept."""

    reference: Callable[[Floats], Floats]
    terms: list[Term]
    intercept: Floats


# Takes standardised inputs, (rows, 2) targets and a weight a row.
Regressor = Callable[[Floats, Floats, Floats], Fitted]


def _linear(estimator: Any, width: int) -> Fitted:
    intercept = estimator.predict(np.zeros((1, width)))[0]
    return Fitted(estimator.predict, [Linear(np.ascontiguousarray(estimator.coef_.T))], intercept)


def _draw(weights: Floats, count: int) -> np.ndarray:
    """Evenly spread rows, in proportion to their weights, for the regressors that take no weights."""
    totals = np.cumsum(weights)
    count = min(count, len(weights))
    return np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)


def _side_by_side(estimators: Sequence[Any]) -> Callable[[Floats], Floats]:
    return lambda inputs: np.column_stack([estimator.predict(inputs) for estimator in estimators])


def least_squares(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    return _linear(LinearRegression().fit(inputs, targets, weights), inputs.shape[1])


def ridge(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    return _linear(Ridge(RIDGE_PENALTY * weights.sum()).fit(inputs, targets, weights), inputs.shape[1])


def pls(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    rows = _draw(weights, len(weights))
    components = max(1, min(4, int(np.linalg.matrix_rank(inputs[rows] - inputs[rows].mean(axis=0)))))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rating that never moved
        estimator = PLSRegression(components, scale=False).fit(inputs[rows], targets[rows])
    return _linear(estimator, inputs.shape[1])


def polynomial(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    """Second order, in the leading principal components."""
    components = PCA(min(12, *inputs.shape), svd_solver="full")
    products = PolynomialFeatures(2, include_bias=False)
    final = Ridge(10 * RIDGE_PENALTY * weights.sum())
    centre = inputs.mean(axis=0)
    pipeline = make_pipeline(components, products, final).fit(inputs, targets, ridge__sample_weight=weights)
    # Standardised inputs have no mean, so the projection needs no offset.
    assert np.allclose(centre, 0, atol=1e-6)
    factors = [[*np.repeat(np.arange(1, len(row) + 1), row), 0][:2] for row in products.powers_]
    term = Polynomial(components.components_.T.copy(), np.array(factors, np.int32), final.coef_.T.copy())
    return Fitted(pipeline.predict, [term], final.intercept_)


def svr(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    rows = _draw(weights, 1500)  # every support vector costs time at every frame
    gamma = 0.5 / inputs.shape[1]
    estimators = [SVR(gamma=gamma, epsilon=0.5).fit(inputs[rows], target[rows]) for target in targets.T]
    duals = np.zeros((len(rows), 2))
    for rating, estimator in enumerate(estimators):
        duals[estimator.support_, rating] = estimator.dual_coef_[0]
    is_used = duals.any(axis=1)
    term = SupportVectors(inputs[rows][is_used], np.array([gamma]), duals[is_used])
    return Fitted(_side_by_side(estimators), [term], np.array([each.intercept_[0] for each in estimators]))


def network(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    rows = _draw(weights, len(weights))
    batch = min(200, len(rows))
    passes = max(1, 1500 * batch // len(rows))  # the same number of steps, however many rows
    estimator = MLPRegressor(
        hidden_layer_sizes=(16,),
        alpha=0.01 * batch,
        batch_size=batch,
        learning_rate_init=0.003,
        max_iter=passes,
        random_state=_SEED,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(inputs[rows], targets[rows])
    (hidden_weights, output_weights), (hidden_offsets, intercept) = estimator.coefs_, estimator.intercepts_
    return Fitted(estimator.predict, [Network(hidden_weights, hidden_offsets, output_weights)], intercept)


def _trees(trees: Sequence[tuple[int, np.ndarray, Floats, np.ndarray]]) -> Trees:
    """From each tree's rating, splits (negative at leaves), numbers and right branches, in preorder."""
    starts = np.cumsum([0, *(len(splits) for _, splits, _, _ in trees)])
    return Trees(
        starts.astype(np.int32),
        np.concatenate([np.where(each < 0, -1 - rating, each) for rating, each, _, _ in trees]).astype(
            np.int16
        ),
        np.concatenate([numbers for _, _, numbers, _ in trees]),
        np.concatenate([tree[3] + start for tree, start in zip(trees, starts, strict=False)]).astype(
            np.int32
        ),
    )


def _forest(kind: Any, inputs: Floats, targets: Floats, weights: Floats, **settings: Any) -> Fitted:
    estimator = kind(random_state=_SEED, **settings).fit(inputs, targets, weights)
    trees = []
    for tree in (each.tree_ for each in estimator.estimators_):
        # scikit-learn rounds inputs to single precision, so the true border lies between two such numbers.
        below = tree.threshold.astype(np.float32)
        below = np.where(below > tree.threshold, np.nextafter(below, np.float32(-np.inf)), below)
        border = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        for rating in range(2):
            leaves = tree.value[:, rating, 0] / len(estimator.estimators_)
            trees.append(
                (rating, tree.feature, np.where(tree.feature < 0, leaves, border), tree.children_right)
            )
    return Fitted(estimator.predict, [_trees(trees)], np.zeros(2))


def forest(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    settings = {
        "n_estimators": 60,
        "max_features": 0.25,
        "max_samples": 0.3,
        "min_weight_fraction_leaf": 0.01,
    }
    return _forest(RandomForestRegressor, inputs, targets, weights, **settings)


def extra_trees(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    settings = {"n_estimators": 40, "max_features": 0.25, "min_weight_fraction_leaf": 0.008}
    return _forest(ExtraTreesRegressor, inputs, targets, weights, **settings)


def boosting(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
    rows = _draw(weights, len(weights))
    estimators = [
        HistGradientBoostingRegressor(
            learning_rate=0.05,
            max_iter=80,
            max_depth=3,
            min_samples_leaf=max(5, len(rows) // 80),
            max_features=0.25,
            max_bins=32,
            early_stopping=False,
            random_state=_SEED,
        ).fit(inputs[rows], target[rows])
        for target in targets.T
    ]
    trees = []
    # scikit-learn has no public view of these trees; a test holds the export to its predictions.
    for rating, estimator in enumerate(estimators):
        for nodes in (stage[0].nodes for stage in estimator._predictors):
            splits = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
            numbers = np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"])
            trees.append((rating, splits, numbers, nodes["right"].astype(np.int64)))
    intercept = np.array([estimator._baseline_prediction.item() for estimator in estimators])
    return Fitted(_side_by_side(estimators), [_trees(trees)], intercept)


def mean_of(*members: Regressor) -> Regressor:
    def fit(inputs: Floats, targets: Floats, weights: Floats) -> Fitted:
        parts = [member(inputs, targets, weights) for member in members]
        return Fitted(
            lambda rows: np.mean([part.reference(rows) for part in parts], axis=0),
            [term.times(1 / len(parts)) for part in parts for term in part.terms],
            np.mean([part.intercept for part in parts], axis=0),
        )

    return fit


REGRESSORS: dict[str, Regressor] = {
    "default": mean_of(ridge, boosting),
    "least-squares": least_squares,
    "ridge": ridge,
    "polynomial": polynomial,
    "pls": pls,
    "svr": svr,
    "forest": forest,
    "boosting": boosting,
    "network": network,
    "ensemble": mean_of(ridge, polynomial, pls, svr, forest, boosting, network),
}
