"""How long `speech train` takes to reach its first batch on a large manifest, and its rate from then on.

Each entry is a link of its own to one of a small corpus's recordings, so the folders are in the system's cache.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path


def write_manifest(folder: Path, source: Path, entries: int) -> Path:
    rows = [line.split("\t") for line in source.read_text().splitlines()]
    lines = []
    for number in range(entries):
        path, text = rows[number % len(rows)]
        link = Path(str(number // 1000), f"{number}.wav")
        (folder / link.parent).mkdir(exist_ok=True)
        (folder / link).symlink_to(source.parent.resolve() / path)
        lines.append(f"{link}\t{text}\n")
    (folder / "large.tsv").write_text("".join(lines))
    return folder / "large.tsv"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to `speech train`.", allow_abbrev=False
    )
    parser.add_argument("speech", type=Path)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--entries", type=int, default=300_000)
    parser.add_argument("--reports", type=int, default=3, help="lines of progress to wait for")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [
            options.speech,
            "train",
            write_manifest(folder, options.manifest, options.entries),
            "--out",
            folder / "model",
            *flags,
        ]

        # With no time between checkpoints, the first is begun just before the first batch.
        start = time.perf_counter()
        with subprocess.Popen([*command, "--checkpoint-seconds", "0"]) as training:
            while not any((folder / "model").glob("checkpoint*")):
                if training.poll() is not None:
                    raise SystemExit("speech has ended")
                time.sleep(0.01)
            training.kill()
        print(f"{options.entries} entries: training starts after {time.perf_counter() - start:.1f} s", flush=True)
        if options.reports == 0:
            return

        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as timed:
            rates = (float(found[1]) for line in timed.stderr or [] if (found := re.search(r"(\d+) frames/s", line)))
            rate = [next(rates) for _ in range(options.reports)][-1]
            timed.kill()
        print(f"{rate:.0f} frames a second, so an epoch of 960 hours would take {960 * 100 / rate:.1f} hours here")


if __name__ == "__main__":
    main()
