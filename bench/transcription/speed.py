"""Time and word errors on a long recording. All decode greedily, in English, with their own fallback."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2
import faster_whisper
import jiwer
import soundfile
import torch
import transformers
from recordings import RATE, talk

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))
import ggml

BITS = {"16 bits": "float16", "8 bits": "int8"}


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def with_faster_whisper(folder: Path, audio: Path, precision: str, threads: int, batched: bool) -> str:
    """On a CPU it has no 16 bits, and takes float32."""
    model = faster_whisper.WhisperModel(
        str(folder), "cpu", compute_type=precision.replace("16", "32"), cpu_threads=threads
    )
    decoder = faster_whisper.BatchedInferencePipeline(model) if batched else model
    return "".join(each.text for each in decoder.transcribe(str(audio), language="en", beam_size=1, best_of=1)[0])


def with_transformers(folder: Path, audio: Path) -> str:
    """Its sequential long-form decoding, with the thresholds of Whisper's paper."""
    processor = transformers.WhisperProcessor.from_pretrained(folder)
    whole = {"truncation": False, "padding": "longest", "return_attention_mask": True, "return_tensors": "pt"}
    inputs = processor(soundfile.read(audio, dtype="float32")[0], sampling_rate=RATE, **whole)
    rules = {"logprob_threshold": -1.0, "compression_ratio_threshold": 1.35, "no_speech_threshold": 0.6}
    torch.manual_seed(1)
    tokens = transformers.WhisperForConditionalGeneration.from_pretrained(folder).generate(
        **inputs, language="en", return_timestamps=True, temperature=(0.0, 0.2, 0.4, 0.6, 0.8, 1.0), **rules
    )
    return str(processor.batch_decode(tokens, skip_special_tokens=True)[0])


def contestants(build: Path, model: Path, audio: Path, precision: str, threads: int) -> dict[str, Callable[[], str]]:
    converted = build / "exported" / f"{model.name}-faster-whisper"
    if not converted.exists():
        ctranslate2.converters.TransformersConverter(str(model), copy_files=["tokenizer.json"]).convert(str(converted))
    ours = [build / "bin/transcribe", model, audio, "--language", "en", "--threads", threads]
    theirs = [ggml.program("whisper.cpp", build).with_name("whisper-cli"), "-f", audio, "-l", "en", "-t", threads]
    theirs += ["-m", ggml.converted("whisper.cpp", model, precision, build), "-bs", 1, "-bo", 1, "-nt", "-np"]
    return {
        "ragtag": partial(output_of, *ours, *(["--int8"] if precision == "int8" else [])),
        "whisper.cpp": partial(output_of, *theirs),
        "faster-whisper": partial(with_faster_whisper, converted, audio, precision, threads, batched=False),
        "faster-whisper batched": partial(with_faster_whisper, converted, audio, precision, threads, batched=True),
    }


def measure(build: Path, model: Path, folder: Path, threads: int) -> None:
    audio, said = talk(folder)
    normalize = transformers.WhisperTokenizer.from_pretrained(model).normalize
    print(f"{soundfile.info(audio).duration / 60:.1f} minutes, {len(normalize(said).split())} words, {threads} threads")

    def show(title: str, work: Callable[[], str]) -> None:
        start = time.perf_counter()
        text = work()
        seconds = time.perf_counter() - start
        (folder / f"{title}.txt").write_text(text)
        print(f"{title}: {seconds:.1f} s, {jiwer.wer(normalize(said), normalize(text)):.1%} word errors", flush=True)

    for bits, precision in BITS.items():
        for name, work in contestants(build, model, audio, precision, threads).items():
            show(f"{name}, {bits}", work)
    torch.set_num_threads(threads)
    show("transformers", partial(with_transformers, model, audio))
