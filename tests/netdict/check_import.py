"""Imports small configs, and checks what is written and what is refused. Its argument is the netdict program."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

IMPORTER = Path(__file__).resolve().parents[2] / "tools/netdict_import/main.py"

WITH_DIMS = """#!returnn
from returnn.tensor import Dim, batch_dim
time, mel, first, second = Dim(None, name="time"), Dim(4, name="mel"), Dim(3, name="unit"), Dim(2, name="unit")
extern_data = {"data": {"dim_tags": [batch_dim, time, mel]}, "words": {"sparse_dim": second, "shape": (None,)}}
target = "words"
network = {
    "masked": {"class": "eval", "from": "data", "eval": lambda source, **_: source(0)},
    "spare": {"class": "eval", "from": "data", "eval": print},
    "inner": {"class": "linear", "from": "masked", "out_dim": first},
    "output": {"class": "softmax", "from": "inner", "out_dim": second, "loss": "ce"},
}
nadam, chunking, max_seq_length, gradient_noise = True, "50:25", -75, 0.3
learning_rate, learning_rates, learning_rate_control = 0.01, [0.001, 0.002], "newbob_multi_epoch"
learning_rate_control_error_measure = "dev_error"
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "my.config").write_text(WITH_DIMS)

        def run(*flags: str) -> tuple[int, str]:
            program = str(Path(sys.argv[1]).resolve())
            command = [sys.executable, "-B", str(IMPORTER), "--program", program, "my.config", *flags]
            result = subprocess.run([*command, "--out", "out"], cwd=folder, capture_output=True, text=True, check=False)
            return result.returncode, result.stdout + result.stderr

        status, said = run()
        assert status == 1 and "layer 'masked' has the function <lambda>" in said and "is a program" in said, said
        status, said = run("--spec-augment", "masked", "--checkpoint", "absent")
        assert status == 1 and "no absent.index" in said and not Path(folder, "out").exists(), said
        status, said = run("--spec-augment", "masked")
        assert status == 0 and "Not implemented: gradient_noise = 0.3" in said, said
        assert "would replace out/net.json" in run()[1]

        layers = json.loads(Path(folder, "out/net.json").read_text())["network"]
        assert layers["masked"] == {"class": "spec_augment", "from": "data"}
        assert layers["inner"]["out_dim"] == "(dim:unit_0=3)" and layers["output"]["out_dim"] == "(dim:unit=2)"
        assert layers["output"]["target"] == "words"
        flags = json.loads(Path(folder, "out/training.json").read_text())
        expected = {"--optimizer": "nadam", "--chunk": 50, "--chunk-step": 25, "--max-length": "words=75"}
        expected |= {"--first-rates": "0.001,0.002", "--monitor": "output:error", "--newbob-interval": 5}
        assert expected.items() <= flags.items(), flags


if __name__ == "__main__":
    main()
