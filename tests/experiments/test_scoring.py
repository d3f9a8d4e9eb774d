import pytest
import torch

from nmt_lightning.experiments.scoring import disable_tf32


@pytest.mark.parametrize("backend", [torch.backends.cuda.matmul, torch.backends.cudnn], ids=["cublas", "cudnn"])
def test_tf32_is_disabled_and_then_restored(backend):
    previous, backend.allow_tf32 = backend.allow_tf32, True
    try:
        with disable_tf32():
            assert not backend.allow_tf32
        assert backend.allow_tf32
    finally:
        backend.allow_tf32 = previous
