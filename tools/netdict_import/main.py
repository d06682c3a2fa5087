"""Turns a RETURNN config, and perhaps a TensorFlow checkpoint, into a folder for `netdict`.

A config is a Python program, and this runs it. Import only configs that you trust.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FILES = ("net.json", "training.json", "model.safetensors")


def variables_of(path: Path) -> dict[str, Any]:
    from returnn import __old_mod_loader__ as old_names
    from returnn.config import Config, set_global_config

    old_names.setup()  # such as TFUtil
    config = Config()
    set_global_config(config)
    with contextlib.redirect_stdout(sys.stderr):
        config.load_file(str(path))
    return dict(config.typed_dict)


def described(program: Path, net_dict: dict[str, Any], sizes: list[str], code: dict[str, str]) -> dict[str, Any]:
    """What `netdict parameters` prints."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.json").write_text(json.dumps(net_dict))
        command = [str(program.resolve()), "parameters", "net.json", *(f"--size={size}" for size in sizes)]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return dict(json.loads(result.stdout))
    if "(Python code)" not in result.stderr:
        raise ValueError(result.stderr.strip().removeprefix("netdict: "))
    lines = [f"  layer '{name}' has {what}" for name, what in code.items()]
    advice = "If one is a SpecAugment, --spec-augment LAYER puts ours in its place."
    raise ValueError("\n".join(["a net dict cannot run Python code:", *lines, advice]))


def weights_in(checkpoint: str, shapes: dict[str, list[int]]) -> dict[str, Any]:
    """RETURNN's own loader knows the names and layouts of its older versions."""
    import numpy as np
    import tensorflow as tf
    from returnn.tf.network import CustomCheckpointLoader

    for ending in (".index", ".meta"):
        checkpoint = checkpoint.removesuffix(ending)
    if not Path(f"{checkpoint}.index").is_file():
        raise ValueError(f"{checkpoint} is no TensorFlow checkpoint: there is no {checkpoint}.index")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session, contextlib.redirect_stdout(sys.stderr):
        variables = {name: tf.compat.v1.get_variable(name, shape) for name, shape in shapes.items()}
        try:
            CustomCheckpointLoader(filename=checkpoint, saveable_params=list(variables.values())).load_now(session)
        except (tf.errors.OpError, AssertionError, ValueError) as error:
            raise ValueError(f"{checkpoint} does not fit the config's network: {error}") from error
        return {name: np.array(values, np.float32, order="C") for name, values in session.run(variables).items()}


def run(arguments: argparse.Namespace) -> None:
    if not arguments.config.is_file():
        raise ValueError(f"there is no file {arguments.config}")
    if taken := [name for name in FILES if (arguments.out / name).exists()]:
        raise ValueError(f"--out would replace {arguments.out / taken[0]}; choose another folder, or remove that first")
    print(f"Running {arguments.config} with RETURNN. A config is a program, and can do all that you can.", flush=True)

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow reads this as it loads, which takes seconds
    from network import net_dict_of
    from safetensors.numpy import save_file
    from training import training_flags

    variables = variables_of(arguments.config)
    net_dict, code = net_dict_of(variables, arguments.spec_augment)
    model = described(arguments.program, net_dict, arguments.size, code)
    net_dict = json.loads(model["metadata"]["ragtag.network"])
    flags = training_flags(variables, net_dict)
    weights = weights_in(arguments.checkpoint, model["parameters"]) if arguments.checkpoint else None

    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "net.json").write_text(json.dumps(net_dict, indent=1) + "\n")
    (arguments.out / "training.json").write_text(json.dumps(flags, indent=1) + "\n")
    if weights is not None:
        save_file(weights, str(arguments.out / "model.safetensors"), model["metadata"])
    print(f"Wrote {', '.join(name for name in FILES if (arguments.out / name).exists())} in {arguments.out}")
    for key, value in flags.items():
        if not key.startswith("--"):
            print(f"Not implemented: {key} = {value}. To train without it, remove it from training.json.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run netdict import", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("config", type=Path, metavar="CONFIG")
    parser.add_argument("--checkpoint", metavar="PREFIX", help="such as net-model/network.080")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument(
        "--spec-augment", metavar="LAYER", help="an eval layer that our SpecAugment replaces", **repeated
    )
    parser.add_argument("--size", metavar="KEY=N", help="for a config that leaves its sizes to the data", **repeated)
    try:
        run(parser.parse_args())
    except (ValueError, OSError) as error:
        sys.exit(f"netdict import: {error}")


if __name__ == "__main__":
    main()
