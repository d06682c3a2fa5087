"""One workload: starts its contestants, checks their results, and lets them take turns."""

import hashlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import ggml
import soundfile
from agreement import differences, perplexity
from table import duration, megabytes, report
from workloads import OWN_FLOAT32, RUNTIMES, Workload

HERE = Path(__file__).resolve().parent
NATIVE = ("Eigen", "OpenBLAS", "xtensor", "xsimd", "reading")
FAR_BEHIND = 1.5  # a peer whose best turn takes so much longer than another's gets no more rounds
HOPELESS = 2.5  # and this one is not tried on more threads


@dataclass
class Setup:
    build: Path
    baseline: Path | None
    threads: list[int]
    rounds: int  # with none, results are only checked


class ContestError(Exception):
    pass


def environment(setup: Setup) -> dict[str, str]:
    settings = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], str(max(setup.threads)))
    settings["TORCHINDUCTOR_CACHE_DIR"] = str(setup.build.joinpath("exported").resolve() / "torch-compile")
    settings["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or a pool of compilers lives on through the turns
    if "avx512f" in Path("/proc/cpuinfo").read_text():
        settings["OPENBLAS_CORETYPE"] = "SkylakeX"  # or it takes its AVX2 kernels on a processor that it does not know
    return dict(os.environ) | settings


class Worker:
    """It is stopped between its turns, so that its idle threads take no time from the others."""

    def __init__(self, command: list[object], setup: Setup, log: Path) -> None:
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=environment(setup),
            )

    def answer(self) -> str:
        assert self.process.stdout is not None
        line: str = self.process.stdout.readline()
        if not line:
            raise ContestError(f"{self.log.stem} failed:\n{self.log.read_text()}")
        self.process.send_signal(signal.SIGSTOP)
        return line

    def ask(self, line: str) -> str:
        self.process.send_signal(signal.SIGCONT)
        print(line, file=self.process.stdin, flush=True)
        return self.answer()

    def peak_bytes(self) -> float:
        return 1024.0 * int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])

    def end(self) -> None:
        self.process.kill()
        self.process.wait()


class Contest:
    def __init__(self, w: Workload, setup: Setup, folder: Path, cleanup: ExitStack) -> None:
        self.w = w
        self.setup = setup
        self.folder = folder
        self.cleanup = cleanup
        self.threads = [count for count in w.threads if count in setup.threads]
        self.peers = ["baseline"] if setup.baseline else list(w.peers)
        self.workers: dict[str, Worker] = {}

    def arguments(self, name: str) -> list[object]:
        w = replace(self.w, precision="float32") if name == OWN_FLOAT32 else self.w
        settings = [f"{key}={value}" for key, value in w.settings().items()]
        return [name, w.kind, self.folder, self.threads[0], *settings]

    def start(self, name: str) -> None:
        program: list[object]
        if name in ("ragtag", OWN_FLOAT32):
            program = [self.setup.build / "bin" / "peers_ours"]
        elif self.setup.baseline:
            program = [self.setup.baseline / "bin" / "peers_ours"]
        elif (project := name.split()[0]) in ggml.PROJECTS:
            program = [ggml.program(project, self.setup.build)]
            converted = ggml.converted(project, Path(self.w.settings()["model"]), self.w.precision, self.setup.build)
            self.w = replace(self.w, sizes=self.w.sizes | {"converted": converted})
        elif name.startswith(NATIVE):
            program = [self.setup.build / "bin" / "peers_native"]
        else:
            program = [sys.executable, "-B", HERE / "worker.py"]
        self.workers[name] = Worker([*program, *self.arguments(name)], self.setup, self.folder / f"{name}.log")
        self.cleanup.callback(self.workers[name].end)

    def export(self) -> None:
        """A network's ONNX file is kept under a name that follows from its weights, sizes and code."""
        command: list[object]
        if "exported" in self.w.sizes:
            target = Path(self.w.settings()["exported"])
            command = [HERE / "export.py", self.w.sizes["model"], target]
        else:
            digest = hashlib.sha256(repr(self.w.sizes).encode())
            weights = self.folder / ("weights" if self.w.kind == "gemm" else "model.safetensors")
            for path in weights, HERE / "modules.py", HERE / "export_network.py":
                digest.update(path.read_bytes())
            target = self.setup.build / "exported" / "networks" / f"{self.w.kind}-{digest.hexdigest()[:16]}.onnx"
            self.w = replace(self.w, sizes=self.w.sizes | {"graph": target})
            command = [HERE / "export_network.py", *self.arguments("export")]
        if not target.exists():
            result = subprocess.run([sys.executable, "-B", *map(str, command)], capture_output=True, check=False)
            if result.returncode != 0:
                raise ContestError(f"the export failed:\n{result.stderr.decode()}")

    def check(self, peer: str) -> None:
        for kind, (difference, allowed) in differences(self.w, self.folder, peer).items():
            finding = f"the {kind} of {peer} differs by {difference:.2g}, and may by {allowed:.2g}"
            if not difference <= allowed:
                raise ContestError(finding)
            if self.setup.rounds == 0:
                print(f"{self.w.title}: {finding}", file=sys.stderr)

    def take_turns(self) -> dict[str, list[float]]:
        turns: dict[str, list[float]] = {name: [] for name in self.workers}
        playing = list(self.workers)
        for _ in range(self.setup.rounds):
            for name in playing:
                turns[name].append(float(self.workers[name].ask("")) / self.w.items)
            playing = [name for name in playing if name not in peers_behind(turns, FAR_BEHIND)]
        return turns

    def share_of_peak(self, threads: int, seconds: float) -> str:
        w = self.w
        if not w.flop and not w.bytes:
            return ""
        command = [self.setup.build / "bin" / "peers_peak", threads, w.precision, w.bytes]
        return f"{(w.flop or w.bytes) / seconds / float(subprocess.check_output(list(map(str, command)))):.0%}"

    def show(self, threads: int, turns: dict[str, list[float]]) -> None:
        times = {name: statistics.median(each) for name, each in turns.items()}
        rows = [(self.w.title, times, duration, self.share_of_peak(threads, times["ragtag"]))]
        if self.w.shows_memory and threads == self.threads[0]:  # later, a peer has loaded its model twice
            memory = {name: worker.peak_bytes() for name, worker in self.workers.items()}
            rows.append((f"{self.w.title}: memory", memory, megabytes, ""))
        if self.w.kind == "language" and threads == self.threads[0]:
            perplexities = {name: perplexity(self.folder, name) for name in self.workers}
            rows.append((f"{self.w.title}: perplexity", perplexities, lambda figure: f"{figure:.3f}", ""))
        for title, figures, shown, share in rows:
            own_float32 = figures.pop(OWN_FLOAT32, None)
            report(title, threads, figures, shown, share)
            if own_float32 is not None:
                report(title, threads, {"ragtag": figures["ragtag"], OWN_FLOAT32: own_float32}, shown)

    def run(self) -> None:
        if "audio" in self.w.sizes:  # so that no contestant's memory holds a decoder of files
            soundfile.read(self.w.settings()["audio"], dtype="float32")[0].tofile(self.folder / "samples")
        self.start("ragtag")
        self.workers["ragtag"].answer()
        if set(self.peers) & set(RUNTIMES):
            self.export()
        for peer in self.peers:  # they get ready at the same time
            self.start(peer)
        for peer in self.peers:
            self.workers[peer].answer()
        for threads in self.threads:
            for name, worker in self.workers.items():
                if threads != self.threads[0]:
                    worker.ask(str(threads))
                if name != "ragtag":
                    self.check(name)
            if self.setup.rounds > 0:
                turns = self.take_turns()
                self.show(threads, turns)
                for peer in peers_behind(turns, HOPELESS):
                    self.workers.pop(peer).end()


def peers_behind(turns: dict[str, list[float]], factor: float) -> list[str]:
    best = {name: min(each) for name, each in turns.items() if name not in ("ragtag", OWN_FLOAT32)}
    return [name for name, seconds in best.items() if seconds > factor * min(best.values())]


def compete(w: Workload, setup: Setup) -> None:
    with ExitStack() as cleanup:
        contest = Contest(w, setup, Path(cleanup.enter_context(tempfile.TemporaryDirectory())), cleanup)
        if contest.threads:
            contest.run()
