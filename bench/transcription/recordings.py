"""Real speech with transcripts, from the telephone prompts of Debian's asterisk-core-sounds-en."""

import gzip
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

RATE = 16000
SOUNDS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")
TEXTS = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")


@dataclass(frozen=True)
class Prompt:
    path: Path
    text: str


def prompts() -> list[Prompt]:
    """In a fixed random order, and without the tones, whose texts are in brackets."""
    lines = gzip.decompress(TEXTS.read_bytes()).decode().splitlines()
    listed = [Prompt(SOUNDS / f"{name}.wav", text) for name, _, text in (line.partition(": ") for line in lines)]
    spoken = [each for each in listed if each.path.exists() and each.text and not set(each.text) & set("[(<")]
    random.Random(1).shuffle(spoken)
    return spoken


def joined(parts: list[Prompt], pause: float) -> NDArray[np.float32]:
    """At 16 kHz, with so many seconds of silence after each."""
    own_rate = soundfile.info(parts[0].path).samplerate
    silence = np.zeros(round(pause * own_rate), np.float32)
    samples = np.concatenate([x for part in parts for x in (soundfile.read(part.path, dtype="float32")[0], silence)])
    raw = ["-t", "f32", "-c", "1", "-r"]
    command = ["sox", "-V1", *raw, str(own_rate), "-", *raw, str(RATE), "-"]
    return np.frombuffer(subprocess.check_output(command, input=samples.tobytes()), np.float32)


def talk(folder: Path) -> tuple[Path, str]:
    """All the prompts as one recording, and its text."""
    path = folder / "talk.wav"
    if not path.exists():
        soundfile.write(path, joined(prompts(), pause=0.3), RATE, "PCM_16")
    return path, " ".join(each.text for each in prompts())
