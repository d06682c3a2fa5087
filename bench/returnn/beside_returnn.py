"""Trains the configs of examples/netdict/configs in RETURNN, imports each, and compares the results and the speed.

The data are random. It fails if a posterior differs by more than 1e-4 of its size, or if a best hypothesis differs.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
HELD_OUT = 6  # sequences


@dataclass(frozen=True)
class Task:
    posteriors: str  # a layer
    classes: int
    frames: int  # of the longest sequence; the shortest has two thirds
    frames_per_label: int
    training_sequences: int
    has_words_as_input: bool = False
    import_flags: tuple[str, ...] = ()


TASKS = {
    "hybrid": Task("output", classes=9001, frames=300, frames_per_label=1, training_sequences=14),
    "attention": Task("output/posteriors", 1030, 300, 15, 18, import_flags=("--spec-augment", "masked")),
    "transformer": Task("output/posteriors", 10000, 30, 1, 100, has_words_as_input=True),
}


def write_data(path: Path, task: Task, sequences: int, rng: np.random.Generator) -> None:
    lengths = rng.integers(task.frames * 2 // 3, task.frames + 1, sequences)
    counts = lengths // task.frames_per_label
    labels = rng.integers(1, task.classes, counts.sum(), np.int32)
    labels[counts.cumsum() - 1] = 0  # ends a sentence
    with h5py.File(path, "w") as file:
        if task.has_words_as_input:
            file["inputs"] = rng.integers(task.classes, size=lengths.sum(), dtype=np.int32)
        else:
            file["inputs"] = rng.standard_normal((lengths.sum(), 40), np.float32)
        file.attrs["inputPattSize"] = task.classes if task.has_words_as_input else 40
        file["seqLengths"] = np.stack([lengths, counts], axis=1).astype(np.int32)
        file["seqTags"] = [f"seq-{i}".encode() for i in range(sequences)]
        file["targets/data/classes"] = labels
        file["targets/labels/classes"] = [str(label).encode() for label in range(task.classes)]
        file.create_group("targets/size").attrs["classes"] = [task.classes, 1]


def write_repeated(source: Path, target: Path, times: int) -> None:
    shutil.copy(source, target)
    with h5py.File(target, "r+") as file:
        for key in ("inputs", "seqLengths", "targets/data/classes"):
            once = file[key][...]
            del file[key]
            file[key] = np.concatenate([once] * times)
        del file["seqTags"]
        file["seqTags"] = [f"seq-{i}".encode() for i in range(len(file["seqLengths"]))]


def run(folder: Path, *command: object) -> tuple[str, float]:
    """Its output, and its seconds."""
    start = time.perf_counter()
    result = subprocess.run([str(part) for part in command], cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
    return result.stdout, time.perf_counter() - start


def train_and_import(name: str, folder: Path, program: Path) -> None:
    task, config = TASKS[name], ROOT / f"examples/netdict/configs/{name}.config"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    rng = np.random.default_rng(1)
    write_data(folder / "train.hdf5", task, task.training_sequences, rng)
    write_data(folder / "dev.hdf5", task, HELD_OUT, rng)
    run(folder, sys.executable, "-B", ROOT / "bench/returnn/in_returnn.py", config, task.posteriors)
    importer = (sys.executable, "-B", ROOT / "tools/netdict_import/main.py", "--program", program)
    run(folder, *importer, config, "--checkpoint", "models/network.002", "--out", "imported", *task.import_flags)


def compare(name: str, folder: Path, program: Path) -> bool:
    """Returns whether the results agree."""
    theirs = json.loads((folder / "returnn.json").read_text())
    forward = (program, "forward", "imported", "dev.hdf5", "--layer", TASKS[name].posteriors, "--out", "ours.hdf5")
    search = (program, "search", "imported", "--layer", "decision")
    seconds = {}
    run(folder, *forward)
    with h5py.File(folder / "ours.hdf5") as file:
        difference = np.abs(file["inputs"][...] / np.load(folder / "returnn.npz")["posteriors"] - 1).max()
    print(f"{name}: the posteriors differ by at most {difference:.1e} of their size")
    same = True
    if "hypotheses" in theirs:
        lines = run(folder, *search, "dev.hdf5", "--batch", 1)[0].splitlines()  # a batch's longest input limits it
        same = [[int(label) for label in line.split()[1:]] for line in lines] == theirs["hypotheses"]
        labels = sum(map(len, theirs["hypotheses"]))
        print(f"{name}: the best hypotheses, of {labels} labels in all, are {'the same' if same else 'NOT the same'}")
        # As RETURNN's, this time is for all sequences as one batch, with the weights loaded and warm.
        write_repeated(folder / "dev.hdf5", folder / "repeated.hdf5", 5)
        once, often = (run(folder, *search, data, "--batch", HELD_OUT)[1] for data in ("dev.hdf5", "repeated.hdf5"))
        seconds["search"] = (often - once) / 4
    shutil.rmtree(folder / "trained", ignore_errors=True)
    report = run(folder, program, "train", "imported", "train.hdf5", "--out", "trained")[0]
    seconds["train"] = float(re.findall(r"seconds ([\d.]+)", report)[-1])
    for work, ours in seconds.items():
        print(f"{name}: {work} {ours:.2f} s, RETURNN {theirs[work]:.2f} s, ratio {theirs[work] / ours:.2f}", flush=True)
    return bool(same and difference <= 1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench --returnn", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=TASKS)
    arguments = parser.parse_args()
    os.environ["DISABLE_CUDA"] = "1"  # or RETURNN compiles its own ops for a CUDA toolkit that TensorFlow cannot use
    program = arguments.build.resolve() / "bin/netdict"
    agreed = []
    for name in [arguments.only] if arguments.only else TASKS:
        folder = arguments.build.resolve() / "beside_returnn" / name
        train_and_import(name, folder, program)
        agreed.append(compare(name, folder, program))
        for large in ("models", "imported", "trained"):
            shutil.rmtree(folder / large)
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
