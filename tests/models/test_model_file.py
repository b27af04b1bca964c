import copy
import hashlib
import json
import pickle
import random
import struct

import numpy as np
import pytest

from affectscope.errors import AffectscopeError
from affectscope.features.stage import Frames
from affectscope.models import container
from affectscope.models.container import read_container, save_container
from affectscope.models.model_file import FILE_KIND, SHIPPED_MODEL, load_model, model_file_text, save_model
from affectscope.stream.trials import Trial

ODD_VALUES = (
    None,
    True,
    -1,
    0,
    1e300,
    10**400,
    "",
    "x" * 300,
    "\x1b[2J",
    [],
    [[]],
    {},
    {"a": 1},
    "eda",
    "Trees",
)


def changed_copy(folder, change, source=SHIPPED_MODEL):
    """A file with a sound checksum, as someone who means harm would make it."""
    _, card, arrays, _ = read_container(source)
    change(card, arrays)
    save_container(folder / "changed.model", FILE_KIND, card, arrays, overwrite=True)
    return folder / "changed.model"


def with_checksum(header, version=1):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    body = struct.pack("<8sII", b"AFFMODEL", version, len(text)) + text
    return body + hashlib.sha256(body).digest()


def test_a_model_survives_saving(tmp_path):
    save_model(load_model(), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == SHIPPED_MODEL.read_bytes()
    assert load_model().identity["sha256"] == hashlib.sha256(SHIPPED_MODEL.read_bytes()).hexdigest()


def test_info_prints_the_card(run):
    text = run("info", SHIPPED_MODEL).stdout
    for fact in ("physiology alone", "format version 1", "24 people", "eda_us ranged", "always answering 5"):
        assert fact in text
    assert json.loads(run("info", SHIPPED_MODEL, "--json").stdout)["signals"] == ["eda"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "not an Affectscope model"),
        (lambda content: pickle.dumps({"model": 1}), "not an Affectscope model"),
        (lambda content: content[:20], "cut short"),
        (lambda content: content[:-1000], "cut short"),
        (lambda content: content[:-99] + bytes([content[-99] ^ 1]) + content[-98:], "checksum"),
        (lambda content: with_checksum({}, version=2), "Update Affectscope"),
        (lambda content: with_checksum(b"[" * 100_000), "damaged"),
        (lambda content: with_checksum(b'{"kind": NaN}'), "number NaN"),
        (lambda content: with_checksum({"kind": "other", "card": {}, "arrays": []}), "kind 'other'"),
        (
            lambda content: with_checksum({"kind": "", "card": {}, "arrays": [["a", "|O", [1]]]}),
            "no known type",
        ),
        (
            lambda content: with_checksum({"kind": "", "card": {}, "arrays": [["a", "<f8", [2**40]]]}),
            "past the",
        ),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, damage, cause):
    (tmp_path / "model").write_bytes(damage(SHIPPED_MODEL.read_bytes()))
    with pytest.raises(AffectscopeError, match=cause):
        load_model(tmp_path / "model")


def test_a_file_past_the_size_limit_is_not_read(monkeypatch):
    monkeypatch.setattr(container, "LARGEST_FILE_BYTES", 1000)
    with pytest.raises(AffectscopeError, match="larger than"):
        load_model()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card, arrays: card["settings"].update(feature_version=0), "other features"),
        (lambda card, arrays: card["variants"][0]["features"].__setitem__(0, "valence"), "needs the feature"),
        (lambda card, arrays: card["variants"][0]["features"].pop(), "wrong shape"),
        (lambda card, arrays: arrays["variant/0/1/rights"].put(0, 0), "leads backwards"),
        (
            lambda card, arrays: arrays["variant/0/1/rights"].put(0, arrays["variant/0/1/starts"][1]),
            "nowhere",
        ),
        (lambda card, arrays: arrays["variant/0/1/rights"].put(-1, 2**30), "nowhere"),
        (lambda card, arrays: arrays["variant/0/1/splits"].put(0, 999), "no such input"),
        (lambda card, arrays: arrays["variant/0/0/weights"].put(0, np.nan), "impossible number"),
        (lambda card, arrays: arrays["variant/0/scale"].put(0, 0), "no scale"),
    ],
)
def test_a_mismatched_or_unsafe_model_is_refused(tmp_path, change, cause):
    with pytest.raises(AffectscopeError, match=cause):
        load_model(changed_copy(tmp_path, change))


def scramble(card, arrays, rng):
    if rng.random() < 0.5:
        parent, key = card, rng.choice(list(card) + ["variants"] * 8)
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
            parent = parent[key]
            key = rng.choice(list(parent)) if isinstance(parent, dict) else rng.randrange(len(parent))
        if rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        return
    name = rng.choice(list(arrays))
    array = arrays[name]
    limit = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
    if rng.random() < 0.7:
        array.put(
            rng.randrange(array.size), rng.choice([limit.min, limit.max, 0, 1, array.max(), array.min()])
        )
    else:
        arrays[name] = rng.choice([array[:0], array[1:], array.ravel()[0], array[None], array.T, np.zeros(3)])


def test_fuzzed_files_work_or_get_a_clear_error(tmp_path, study_model):
    save_model(study_model, tmp_path / "sound.model")
    rng, loaded = random.Random(0), 0
    for _ in range(250):
        path = changed_copy(
            tmp_path, lambda card, arrays: scramble(card, arrays, rng), tmp_path / "sound.model"
        )
        try:
            model = load_model(path)
            loaded += 1
            names = [*model.features, "eda_quality", "skt_quality"]
            values = np.tile([30.0 * (not name.endswith("quality")) for name in names], (60, 1))
            frames = Frames(np.arange(60.0), values, {name: at for at, name in enumerate(names)})
            predictions = model.start().predict_in(frames, [Trial(5.0, 50.0, "calm_1", "calm")])
            assert [bool(reason) for reason in predictions.reasons] == list(
                np.isnan(predictions.values[:, 0])
            )
            assert not np.any((predictions.values < 0.5) | (predictions.values > 9.5))
            assert not model.was_trained_on(frames)
            assert "\x1b" not in model_file_text(path)
        except AffectscopeError:
            pass
    assert 20 < loaded < 230
