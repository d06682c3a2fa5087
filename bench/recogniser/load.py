"""The time and memory to load a large ARPA file, beside KenLM's probing model. The text is made up, with Zipf's law."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

KENLM = "import sys, time, kenlm; t = time.perf_counter(); kenlm.Model(sys.argv[1]); print(time.perf_counter() - t)"


def write_text(path: Path, count: int) -> None:
    rng = np.random.default_rng(1)
    words = np.array(
        ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(3, 10))) for _ in range(200_000)]
    )
    chances = 1 / np.arange(1, len(words) + 1)
    np.savetxt(path, rng.choice(words, (count // 20, 20), p=chances / chances.sum()), "%s")


def measured(*command: object) -> tuple[float, float]:
    """The seconds that it prints, and its peak in megabytes."""
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, text=True, check=True
    )
    return float(result.stdout), int(result.stderr.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("worker", type=Path)
    parser.add_argument(
        "--words", type=int, default=4_000_000, help="in the text; the default gives ten million n-grams"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text, lm = Path(folder, "text"), Path(folder, "lm.arpa")
        write_text(text, options.words)
        start = time.perf_counter()
        subprocess.run([options.speech, "lm", text, "--order", "4", "--out", lm], check=True)
        print(f"estimated in {time.perf_counter() - start:.1f} s; the file has {lm.stat().st_size / 2**20:.0f} MB")
        python = measured(sys.executable, "-c", "import kenlm; print(0)")[1]
        ours = min(measured(options.worker, "load", lm) for _ in range(3))
        seconds, megabytes = min(measured(sys.executable, "-c", KENLM, lm) for _ in range(3))
    print(f"ragtag {ours[0]:.2f} s, {ours[1]:.0f} MB")
    print(f"KenLM  {seconds:.2f} s, {megabytes - python:.0f} MB without Python's own")
    print(f"ratios {ours[0] / seconds:.2f} in time, {ours[1] / (megabytes - python):.2f} in memory")


if __name__ == "__main__":
    main()
