"""The workloads that are whole programs, which run one after the other: `speech train`, and the compiler."""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contest import FAR_BEHIND, HERE, ContestError, Setup, peers_behind
from table import duration, megabytes, report
from workloads import package

ROOT = HERE.parent.parent


def finish(*command: object) -> tuple[str, float]:
    """Its output, and its peak memory."""
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    result = subprocess.run(timed, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise ContestError(result.stderr)
    return result.stdout, 1024.0 * int(result.stderr.split()[-1])


def digits(manifest: Path, precisions: list[str], setup: Setup) -> None:
    """The first epoch is left out. Each side draws its own masks and batches, so only a falling loss is checked."""
    epochs = 4 if setup.rounds > 0 else 2
    builds = {"ragtag": setup.build} | ({"baseline": setup.baseline} if setup.baseline else {})
    peers = [] if setup.baseline else ["PyTorch padded", "PyTorch packed"]
    for precision, threads in ((precision, threads) for precision in precisions for threads in setup.threads):
        seconds, memory = {}, {}
        with tempfile.TemporaryDirectory() as folder:
            options = ["--epochs", epochs, "--threads", threads, "--sample-rate", 8000]
            options += ["--model", "blstm", "--units", "words", "--layers", 2, "--hidden", 128, "--batch", 16]
            options += ["--bf16"] if precision == "bfloat16" else []
            commands: dict[str, list[object]] = {
                name: [build / "bin" / "speech", "train", manifest, "--out", Path(folder, name), *options]
                for name, build in builds.items()
            }
            for peer in peers:
                commands[peer] = [
                    sys.executable,
                    HERE / "digits.py",
                    manifest,
                    epochs,
                    threads,
                    peer.split()[1],
                    precision,
                ]
            for name, command in commands.items():
                output, memory[name] = finish(*command)
                lines = np.array(re.findall(r"^epoch \d+ loss (\S+) seconds (\S+)", output, re.M), float)
                if not lines[-1, 0] < lines[0, 0]:
                    raise ContestError(f"{name} does not learn:\n{output}")
                seconds[name] = list(lines[1:, 1])
        title = "digits" if precision == "float32" else f"digits, {precision}"
        report(title, threads, {name: statistics.median(each) for name, each in seconds.items()}, duration)
        if threads == setup.threads[0]:
            report(f"{title}: memory", threads, memory, megabytes)
        peers = [peer for peer in peers if peer not in peers_behind(seconds, FAR_BEHIND)]


def builds(build: Path) -> None:
    torch, compiler = package("torch"), [shutil.which("g++"), "-std=c++20", "-O2", "-s"]
    libtorch = [
        f"-I{torch}/include",
        f"-I{torch}/include/torch/csrc/api/include",
        f"-L{torch}/lib",
        "-ltorch_cpu",
        "-lc10",
    ]
    ours = [ROOT / "examples" / "first_program.cpp", f"-I{ROOT}/include"]
    sources = {
        "header-only": ours,
        "compiled": [*ours, "-DRAGTAG_COMPILED", build / "libragtag_compiled.a"],
        "libtorch": [HERE / "first_program_libtorch.cpp", *libtorch],
    }
    times: dict[str, list[float]] = {name: [] for name in sources}
    with tempfile.TemporaryDirectory() as folder:
        for name in 3 * list(sources):
            start = time.perf_counter()
            finish(*compiler, *sources[name], "-o", Path(folder, name))
            times[name].append(time.perf_counter() - start)
        sizes = {name: float(Path(folder, name).stat().st_size) for name in sources}
    sizes["libtorch"] += (torch / "lib" / "libtorch_cpu.so").stat().st_size
    for way in "header-only", "compiled":
        medians = {"ragtag": statistics.median(times[way]), "libtorch": statistics.median(times["libtorch"])}
        report(f"build, {way}", 1, medians, duration)
        report(f"build, {way}: size", 1, {"ragtag": sizes[way], "libtorch": sizes["libtorch"]}, megabytes)
