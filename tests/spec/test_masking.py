"""Masking of `{ env }` values in text and in objects."""

import base64
import hashlib
import json

import pytest
from sklearn.multiclass import OneVsOneClassifier
from sklearn.preprocessing import FunctionTransformer

from pytest_modelval.spec.secrets import keeping, mask_object, masked

TOKEN = hashlib.shake_128().hexdigest(450)
URL = "postgresql://scorer:k9%40Zq%2F7x@db.example.invalid/hooks/v2/a8Kq2xT"


@pytest.mark.parametrize(
    ("value", "part"),
    [
        (URL, "k9@Zq/7x"),
        (URL, "a8Kq2xT"),
        (URL, base64.b64encode(b"scorer:k9@Zq/7x").decode()),
        (json.dumps({"user": "u", "keys": [{"api": "sésame\nopen"}]}), "sésame\nopen"),
        (json.dumps({"url": URL}), "k9@Zq/7x"),
        ("host=db password=hunter;port=1", "hunter"),
        ("Bearer a8Kq2xT", "a8Kq2xT"),
        (TOKEN, TOKEN[:100]),
        (TOKEN, TOKEN[300:312]),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_part_of_a_value_is_masked(value, part):
    with keeping({"SECRET": value}):
        assert masked(f"status 401 for '{part}', twice") == "status 401 for '$SECRET', twice"


def test_ordinary_words_of_a_url_and_directories_of_a_path_are_not_masked(tmp_path):
    (tmp_path / "model.bin").touch()
    with keeping({"URL": "https://example.invalid/models/predict", "FILE": str(tmp_path / "model.bin")}):
        text = f"cannot predict with models in {tmp_path}/other.bin"
        assert masked(text) == text


def test_secret_is_masked_before_a_repr_can_shorten_it():
    estimator = OneVsOneClassifier(FunctionTransformer(kw_args={"headers": [f"key:{TOKEN}"]}))
    with keeping({"TOKEN": TOKEN}):
        text = "".join(repr(mask_object(estimator)).split())
    assert text == "OneVsOneClassifier(estimator=FunctionTransformer(kw_args={'headers':['key:$TOKEN']}))"
    assert TOKEN in estimator.estimator.kw_args["headers"][0]
