import subprocess
import sys


def test_a_tuned_process_that_imported_dynamo_exits_with_empty_stderr():
    script = "import torch._dynamo; from nmt_lightning.ops.hardware import tune_process; tune_process()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr == ""
