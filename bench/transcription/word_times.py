"""Word boundaries beside those of the transformers package, in recordings of several sentences."""

import difflib
import json
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import transformers
from recordings import RATE, joined, prompts

RECORDINGS = 30


def measure(build: Path, model: Path, folder: Path, threads: int) -> None:
    sentences = [each for each in prompts() if 2 < soundfile.info(each.path).duration < 8]
    files = [folder / f"sentences{i}.wav" for i in range(RECORDINGS)]
    for i, file in enumerate(files):
        soundfile.write(file, joined(sentences[3 * i : 3 * i + 3], pause=0.3), RATE, "PCM_16")
    command = [build / "bin/transcribe", model, *files, "--language", "en", "--format", "json", "--words"]
    lines = subprocess.check_output([*map(str, command), "--threads", str(threads)], text=True).splitlines()
    peer = transformers.pipeline("automatic-speech-recognition", str(model), device="cpu")

    distances, words = [], 0
    for file, line in zip(files, lines, strict=True):
        ours = [word for segment in json.loads(line)["segments"] for word in segment["words"]]
        theirs = peer(str(file), return_timestamps="word", generate_kwargs={"language": "en", "num_beams": 1})["chunks"]
        words += len(theirs)
        matcher = difflib.SequenceMatcher(None, [each["word"] for each in ours], [each["text"] for each in theirs])
        for i, j, count in matcher.get_matching_blocks():
            for one, other in zip(ours[i : i + count], theirs[j : j + count], strict=True):
                distances.append(np.abs(np.subtract((one["start"], one["end"]), other["timestamp"])))
    close = np.array(distances) <= 0.1001
    print(f"{len(close)} of their {words} words are ours too. Within 100 ms: {close.mean():.1%} of the boundaries,")
    print(f"{close[:, 0].mean():.1%} of the starts and {close[:, 1].mean():.1%} of the ends")
