"""Fits a model to rows: a regression for each variant, with its limits and its interval."""

from collections.abc import Sequence

import numpy as np

from affectscope.errors import AffectscopeError
from affectscope.features.context import allowed_range
from affectscope.models.course_fit import fit_courses, others_courses
from affectscope.models.examples import Rows
from affectscope.models.model import Model
from affectscope.models.recipe import Recipe, Signals
from affectscope.models.regressors import REGRESSORS
from affectscope.models.stimuli import Courses
from affectscope.models.terms import Linear, Regression
from affectscope.models.variant import INTERVAL_KNOTS, Limit, Variant
from affectscope.stream.arrays import Floats
from affectscope.stream.signals import RATING_NEUTRAL

# Rest is rated near neutral whatever the body does. At full weight it makes a model timid during stimuli.
REST_WEIGHT = 0.1
FEWEST_ROWS = 20
MOST_ROWS = 16_000
MOST_INTERCEPTS = 200
INNER_FOLDS = 3
_INTERVAL_QUANTILES = (0.1, 0.9)
_INTERVAL_BANDWIDTH = 0.4  # in points of the scale
_WHOLE = np.ones(2)
_NO_CALIBRATION = np.array([[1.0, 0.0], [1.0, 0.0]])


class TooFewRowsError(AffectscopeError):
    """The rows at hand cannot support a model."""


def fit_model(rows: Rows, recipe: Recipe) -> Model:
    """Everything in the model, its interval too, comes from these rows alone."""
    rows = rows_for(recipe, rows)
    uses = [recipe.stimulus_use, ""] if recipe.stimulus_use else [""]
    courses = fit_courses(rows)
    variants = tuple(
        _fit_variant(rows, recipe, signals, use, courses) for use in uses for signals in recipe.signal_sets
    )
    return Model(variants, courses, rows.rated[rows.is_stimulus].mean(axis=0))


def rows_for(recipe: Recipe, rows: Rows) -> Rows:
    """The published baseline is fitted without rest."""
    return rows.take(rows.is_stimulus) if recipe.is_baseline else rows


def training_range(rows: Rows, column: str) -> tuple[float, float]:
    values = rows.columns([column])
    low, high = np.percentile(values[np.isfinite(values)], [0.1, 99.9])
    return float(low), float(high)


def training_inputs(rows: Rows, features: Sequence[str], stimulus_use: str, courses: Courses) -> Floats:
    """No row is shown a course that holds its own person's ratings, as no new person will be."""
    if stimulus_use == "course":
        return np.hstack([rows.columns(features), others_courses(rows)], dtype=rows.values.dtype)
    return prediction_inputs(rows, features, stimulus_use, courses)


def prediction_inputs(rows: Rows, features: Sequence[str], stimulus_use: str, courses: Courses) -> Floats:
    if not stimulus_use:
        return rows.columns(features)
    of_stimulus = courses.inputs(stimulus_use, rows.moments(courses))
    return np.hstack([rows.columns(features), of_stimulus], dtype=rows.values.dtype)


def row_weights(rows: Rows) -> Floats:
    return np.where(rows.is_rest, REST_WEIGHT, 1.0)


def spread_rows(is_usable: np.ndarray, most: int) -> np.ndarray:
    """At most this many of the usable rows, evenly spread."""
    usable = np.flatnonzero(is_usable)
    count = min(most, len(usable))
    return usable[np.arange(count) * len(usable) // max(count, 1)]


def fit_regression(
    inputs: Floats, rated: Floats, weights: Floats, recipe: Recipe, stimulus_use: str, share: Floats = _WHOLE
) -> Regression:
    """On the rows whose inputs are all known.

    The regressor learns how a rating departs from neutral, or from the stimulus's course, which is then
    the last two inputs. The model takes `share` of that departure.
    """
    chosen = spread_rows(np.isfinite(inputs).all(axis=1), MOST_ROWS)
    inputs, rated, weights = inputs[chosen].astype(np.float64), rated[chosen], weights[chosen]
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    scale = np.where(spread > 1e-9 * np.abs(centre) + 1e-12, spread, 1.0)
    departures = rated - (inputs[:, -2:] if stimulus_use == "course" else RATING_NEUTRAL)
    regressor = REGRESSORS["least-squares" if recipe.is_baseline else recipe.regressor]
    fitted = regressor((inputs - centre) / scale, departures, weights / weights.mean())
    terms, origin = [term.times(share) for term in fitted.terms], np.full(2, RATING_NEUTRAL)
    if stimulus_use == "course":
        terms, origin = [*terms, Linear(np.diag(scale)[:, -2:].copy())], centre[-2:]
    intercept = origin + share * fitted.intercept
    return Regression(inputs.min(axis=0), inputs.max(axis=0), centre, scale, intercept, tuple(terms))


def _fit_variant(rows: Rows, recipe: Recipe, signals: Signals, use: str, courses: Courses) -> Variant:
    name = "+".join([*signals, *["stimulus"] * bool(use)])
    features = recipe.features(signals)
    if use == "intercept" and len(courses.stimuli) > MOST_INTERCEPTS:
        raise AffectscopeError(
            f"There are {len(courses.stimuli)} stimuli, and at most {MOST_INTERCEPTS} can have an intercept. "
            "Use --known-stimulus with another regressor."
        )
    inputs = training_inputs(rows, features, use, courses)
    is_usable = np.isfinite(inputs).all(axis=1)
    if is_usable.sum() < FEWEST_ROWS:
        has_signals = np.isfinite(inputs[:, : len(features)]).all(axis=1).sum() >= FEWEST_ROWS
        raise TooFewRowsError(
            "A known-stimulus model needs trials whose stimulus several people have rated, under the same "
            "name. `affectscope info` lists a file's trials."
            if has_signals
            else f"Too few moments have both ratings and good {' and '.join(signals)} past the warm-up. "
            "`affectscope features` shows the signals' quality. Add recordings, or choose other --signals."
        )
    limits = tuple(
        Limit(signal, column, *allowed_range(signal, column, *training_range(rows, column)))
        for signal in signals
        for column in recipe.levels(signal)
    )
    predicted, course, rated = _held_out(rows, recipe, features, use)
    share = _WHOLE
    if use == "course" and recipe.regressor == "default" and len(rated):
        # Other people's ratings are hard to beat, so physiology counts as far as it helped on new people.
        departures = predicted - course
        share = (departures * (rated - course)).sum(axis=0) / ((departures**2).sum(axis=0) + 1e-9)
        share = np.clip(share, 0.0, 1.0)
        predicted = course + share * departures
    regression = fit_regression(inputs, rows.rated, row_weights(rows), recipe, use, share)
    if not len(rated):
        # With too few rows to leave any out, the errors of the fit itself are all there is.
        predicted, rated = regression(inputs[is_usable]), rows.rated[is_usable]
    interval = fit_interval(predicted, rated)
    return Variant(name, signals, features, use, limits, regression, interval, _NO_CALIBRATION)


def _held_out(rows: Rows, recipe: Recipe, features: Sequence[str], use: str) -> list[Floats]:
    """For the stimuli's rows, each fitted without its own group: predictions, courses and ratings."""
    parts = [(np.empty((0, 2)),) * 3]
    groups = rows.groups(INNER_FOLDS)
    for group in np.unique(groups):
        inside, outside = rows.take(groups != group), rows.take((groups == group) & rows.is_stimulus)
        courses = fit_courses(inside)
        inputs = training_inputs(inside, features, use, courses)
        if np.isfinite(inputs).all(axis=1).sum() >= FEWEST_ROWS / 2:
            regression = fit_regression(inputs, inside.rated, row_weights(inside), recipe, use)
            asked = prediction_inputs(outside, features, use, courses)
            chosen = spread_rows(np.isfinite(asked).all(axis=1), MOST_ROWS)
            course = asked[chosen, -2:] if use == "course" else np.full((len(chosen), 2), RATING_NEUTRAL)
            parts.append((regression(asked[chosen]), course, outside.rated[chosen]))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def fit_interval(predicted: Floats, rated: Floats) -> Floats:
    """The 10% and 90% points of the errors, among the predictions near each knot."""
    interval = np.empty((2, 2, len(INTERVAL_KNOTS)))
    for rating in range(2):
        errors = rated[:, rating] - predicted[:, rating]
        order = np.argsort(errors)
        errors, near = errors[order], predicted[order, rating]
        # A few people's extreme stretches are too little to go by, so the outer knots borrow from further in.
        knots = np.clip(INTERVAL_KNOTS, *np.percentile(near, [3, 97]))
        for position, knot in enumerate(knots):
            shares = np.cumsum(np.exp(-0.5 * ((near - knot) / _INTERVAL_BANDWIDTH) ** 2) + 1e-6)
            low, high = errors[np.searchsorted(shares / shares[-1], _INTERVAL_QUANTILES)]
            interval[rating, :, position] = max(-low, 0.0), max(high, 0.0)
    return interval
