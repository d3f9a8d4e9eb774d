import math

import pytest

from nmt_lightning.errors import UserError
from nmt_lightning.networks.options import LuongOptions
from nmt_lightning.training import Luong, Recipe, RNNsearch, Sampling
from tests.networks.external_models import CachedDecoder


@pytest.mark.parametrize(
    ("options_class", "name", "value"),
    [
        (Recipe, "optimizer", "adamw"),
        (Recipe, "schedule", "cosine"),
        (Recipe, "learning_rate", 0),
        (Recipe, "learning_rate", math.nan),
        (Recipe, "label_smoothing", 1.0),
        (Recipe, "warmup_steps", 1.5),
        (Recipe, "betas", (2.0, 3.0)),
        (Sampling, "schedule", "cosine"),
        (Sampling, "final", 0),
        (LuongOptions, "window", "local_m"),
        (Luong, "window", "local_m"),
        (Luong, "dropout", -0.1),
        (Luong, "input_feeding", None),
        (Luong, "attention_args", "scale"),
        (Luong, "hiden_size", 3),
        (RNNsearch, "maxout_size", 0),
        (CachedDecoder.Options, "hidden_size", "wide"),
    ],
)
def test_an_invalid_option_is_one_line_with_its_name_and_value(options_class, name, value):
    with pytest.raises(UserError) as raised:
        options_class(**{name: value})
    assert f"{name}={value!r}" in str(raised.value) and "\n" not in str(raised.value)


def test_values_are_converted_to_their_declared_types():
    module = Luong(input_feeding="no", recipe={"betas": [0.5, 0.6], "learning_rate": "1e-3"})
    assert module.options.input_feeding is False
    assert module.recipe == Recipe(betas=(0.5, 0.6), learning_rate=0.001)
