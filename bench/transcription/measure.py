"""Measures the program `transcribe` on real speech, beside whisper.cpp, faster-whisper and transformers."""

import argparse
from pathlib import Path

import speed
import streams
import word_times

PARTS = {
    "speed": speed.measure,
    "times": word_times.measure,
    "memory": streams.measure_memory,
    "live": streams.measure_delay,
}


def main() -> None:
    parser = argparse.ArgumentParser("./run bench --transcription", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--model", type=Path, metavar="DIR", help="a Whisper model; by default whisper-tiny")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    build = args.build.resolve()
    (folder := build / "transcription").mkdir(exist_ok=True)
    (build / "ggml").mkdir(exist_ok=True)
    PARTS[args.part](build, args.model or build / "models/whisper-tiny", folder, args.threads)


if __name__ == "__main__":
    main()
