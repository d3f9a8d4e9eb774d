import math
import subprocess
import sys

import numpy as np
import pytest

from nmt_lightning.errors import UserError
from nmt_lightning.search.options import SearchOptions

INVALID_VALUES = {
    "beam": [0, 2.5, "five", None],
    "beam_threshold": [-1, "off"],
    "length_penalty": [-1, math.nan, "1,5", None],
    "length_form": ["wu", None],
    "coverage_penalty": [-1, 6],
    "min_length_ratio": [3, [1]],
    "max_length_extra": [1.5],
    "unknown": ["drop", ["copy"]],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name in INVALID_VALUES for value in INVALID_VALUES[name]]
)
def test_an_invalid_value_raises_with_the_option_name(name, value):
    with pytest.raises(UserError, match=f"{name}.* must be "):
        SearchOptions(**{name: value})


def test_values_are_converted_to_the_declared_type():
    assert SearchOptions(beam="5", max_length_extra=10.0) == SearchOptions()
    assert SearchOptions(beam=np.int64(5), length_penalty=1, max_length_ratio=np.float32(2)) == SearchOptions()


def test_validation_imports_neither_torch_nor_pydantic():
    script = "import sys; from nmt_lightning.search.options import *; SearchOptions(); print(*sys.modules)"
    assert not {"torch", "pydantic"} & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
