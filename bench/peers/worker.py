"""A peer in Python, as run.py starts it: worker.py CONTESTANT WORKLOAD FOLDER THREADS [MORE...]"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LENGTHS = list(range(200, 19, -12))  # as in common.hpp


@dataclass
class Job:
    contestant: str
    workload: str
    folder: Path
    threads: int
    more: list[str]

    def read(self, name: str) -> NDArray[np.float32]:
        return np.fromfile(self.folder / name, np.float32)

    def write_result(self, *parts: NDArray[np.float32]) -> None:
        np.concatenate([part.ravel() for part in parts]).tofile(self.folder / f"{self.contestant}.result")


def take_turns(work: Callable[[], object]) -> None:
    """For each line of input, runs `work` for a quarter of a second and prints its median seconds."""

    def seconds_of(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            work()
        return time.perf_counter() - start

    repeats = 1
    while seconds_of(repeats) < 1e-3:
        repeats *= 2
    print("ready", flush=True)
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < 0.25:
            times.append(seconds_of(repeats))
        print(statistics.median(times) / repeats, flush=True)


if __name__ == "__main__":
    job = Job(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
    module = import_module("pretrained" if job.workload == "transcribe" else "networks")
    take_turns(getattr(module, job.workload.replace("-", "_"))(job))
