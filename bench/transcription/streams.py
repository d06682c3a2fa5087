"""Sound that comes through a pipe: the memory for any length, and the delay of live text."""

import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import soundfile
from recordings import RATE, joined, prompts, talk

PAUSE = 2.5  # seconds after each live sentence


def measure_memory(build: Path, model: Path, folder: Path, threads: int) -> None:
    """The talk is played over and over, as FLAC at 48 kHz."""
    for title, seconds in ("ten minutes", 600), ("ten hours", 36000):
        playing = ["ffmpeg", "-v", "error", "-stream_loop", -1, "-i", talk(folder)[0], "-t", seconds, "-ar", 48000]
        source = subprocess.Popen([*map(str, playing), "-f", "flac", "-"], stdout=subprocess.PIPE)
        command = ["time", "-f", "%M", build / "bin/transcribe", model, "-", "--int8", "--threads", threads]
        result = subprocess.run(
            list(map(str, command)), stdin=source.stdout, capture_output=True, text=True, check=True
        )
        source.wait()
        print(
            f"{title}: {len(result.stdout.split())} words, {int(result.stderr.split()[-1]) * 1024e-6:.0f} MB",
            flush=True,
        )


def measure_delay(build: Path, model: Path, _folder: Path, threads: int) -> None:
    """Sentences are played at their own pace. A delay runs from a sentence's last loud sample to its last text."""
    sentences = [joined([each], PAUSE) for each in prompts() if 2 < soundfile.info(each.path).duration < 8][:10]
    raw = ["sox", "-V1", "-t", "f32", "-c", "1", "-r", str(RATE), "-", "-t", "wav", "-b", "16", "-"]
    whole = subprocess.check_output(raw, input=np.concatenate(sentences).tobytes())
    command = [build / "bin/transcribe", model, "-", "--stream", "--threads", threads]
    program = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert program.stdin is not None and program.stdout is not None
    start, lines = time.perf_counter(), program.stdout
    arrivals: list[float] = []

    def listen() -> None:
        arrivals.extend(time.perf_counter() - start for line in lines if line.strip())

    listener = threading.Thread(target=listen)
    listener.start()
    block = 2 * RATE // 50
    for first in range(0, len(whole), block):
        time.sleep(max(0, start + (first + block) / (2 * RATE) - time.perf_counter()))
        program.stdin.write(whole[first : first + block])
    program.stdin.close()
    listener.join()

    delays, offset = [], 0.0
    for sentence in sentences:
        end = offset + np.flatnonzero(np.abs(sentence) > 0.02)[-1] / RATE
        offset += len(sentence) / RATE
        delays.append(max((each for each in arrivals if end < each < offset), default=np.inf) - end)
    print(
        f"{len(delays)} sentences: the median delay is {np.median(delays):.2f} s, and the longest {max(delays):.2f} s"
    )
