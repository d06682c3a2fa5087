"""A peer in Python, as contest.py starts it: worker.py CONTESTANT WORKLOAD FOLDER THREADS [NAME=VALUE...]"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Work = Callable[[], object]


@dataclass
class Job:
    contestant: str
    workload: str
    folder: Path
    threads: int
    settings: dict[str, str]

    @property
    def precision(self) -> str:
        return self.settings["precision"]

    @property
    def trains(self) -> bool:
        return self.settings["mode"] == "train"

    def number(self, name: str) -> int:
        return int(self.settings[name])

    def numbers(self, name: str) -> list[int]:
        return [int(one) for one in self.settings[name].split(",")]

    def read(self, name: str) -> NDArray[np.float32]:
        return np.fromfile(self.folder / name, np.float32)

    def write(self, kind: str, *parts: NDArray[np.float32]) -> None:
        """`kind` is "output" or "gradient"."""
        np.concatenate([part.ravel() for part in parts]).tofile(self.folder / f"{self.contestant}.{kind}")


def time_one_turn(work: Work) -> float:
    """Runs `work` for a fifth of a second, and returns its median seconds."""
    times: list[float] = []
    repeats, total = 1, 0.0
    while total < 0.2:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        seconds = time.perf_counter() - start
        total += seconds
        if seconds < 1e-3:
            repeats *= 2
        else:
            times.append(seconds / repeats)
    return statistics.median(times)


def set_up(job: Job) -> Work:
    """Runs the workload once, and writes its results. Each peer imports only its own package, for a fair memory."""
    if job.workload == "transcribe":
        module, function = "pretrained", "transcribe"
    elif job.workload in ("embed", "lora"):
        module, function = "text", job.workload
    elif job.contestant.startswith("PyTorch"):
        module, function = "networks", job.workload
    else:
        module, function = "runtimes", "step" if job.workload == "step" else "infer"
    work: Work = getattr(import_module(module), function)(job)
    return work


def take_turns(job: Job) -> None:
    """An empty line of input asks for a turn, and a number for so many threads."""
    work = set_up(job)
    print("ready", flush=True)
    for line in sys.stdin:
        if line.strip():
            job.threads = int(line)
            del work
            work = set_up(job)
            print("ready", flush=True)
        else:
            print(time_one_turn(work), flush=True)


def job_of(arguments: list[str]) -> Job:
    contestant, workload, folder, threads, *settings = arguments
    return Job(contestant, workload, Path(folder), int(threads), dict(one.split("=", 1) for one in settings))


if __name__ == "__main__":
    take_turns(job_of(sys.argv[1:]))
