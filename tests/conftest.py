import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Tests use neither the user's caches nor any service."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NMT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hf")))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("OMP_NUM_THREADS", "1")
        torch.set_num_threads(1)  # as in the commands that tests start: the thread count changes rounding
        yield


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run the tests that take the `device` fixture, on CUDA")


def pytest_configure(config):
    if config.getoption("gpu") and not torch.cuda.is_available():
        raise pytest.UsageError("--gpu needs a CUDA GPU, and PyTorch finds none")


def pytest_collection_modifyitems(config, items):
    if config.getoption("gpu"):
        items[:] = [item for item in items if "device" in item.fixturenames]


@pytest.fixture
def device(request):
    return "cuda" if request.config.getoption("gpu") else "cpu"
