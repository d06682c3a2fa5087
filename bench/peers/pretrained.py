"""wav2vec2 and Whisper, from samples to tokens. Each peer imports only its own package, for a fair peak memory."""

import itertools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile
from numpy.typing import NDArray
from worker import Job

PROMPT, END = [50258, 50259, 50359, 50363], 50257  # English, without timestamps
Peer = Callable[[NDArray[np.float32]], list[int]]


class Session(Protocol):
    def run(self, outputs: None, inputs: dict[str, NDArray[np.generic]]) -> list[NDArray[np.float32]]: ...


def onnx_session(path: Path, threads: int, alone: bool = True) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not alone:  # or one graph's threads slow the other's
        options.add_session_config_entry("session.force_spinning_stop", "1")
    session: Session = onnxruntime.InferenceSession(path, options)
    return session


def front_end(model: Path) -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
    if "wav2vec2" in model.name:
        return lambda audio: ((audio - audio.mean()) / np.sqrt(audio.var() + 1e-7))[None]
    filters = np.array(json.loads((model / "preprocessor_config.json").read_text())["mel_filters"], dtype=np.float32)

    def spectrogram(audio: NDArray[np.float32]) -> NDArray[np.float32]:
        padded = np.pad(np.pad(audio, (0, 480000 - len(audio))), 200, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:3000] * np.hanning(401)[:400].astype(
            np.float32
        )
        mel = np.log10(np.maximum(filters @ (np.abs(np.fft.rfft(frames)) ** 2).T, 1e-10))
        return np.ascontiguousarray((np.maximum(mel, mel.max() - 8) + 4)[None] / 4, dtype=np.float32)

    return spectrogram


def pytorch(model: Path, _exported: Path, _precision: str, threads: int) -> Peer:
    import torch
    import transformers as hf

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    if "wav2vec2" in model.name:
        ctc = hf.Wav2Vec2ForCTC.from_pretrained(model)
        return lambda x: list(ctc(torch.from_numpy(x)).logits[0].argmax(-1).tolist())
    whisper = hf.WhisperForConditionalGeneration.from_pretrained(model)
    return lambda x: list(whisper.generate(torch.from_numpy(x), language="en", task="transcribe")[0].tolist())


def onnx_runtime(model: Path, exported: Path, precision: str, threads: int) -> Peer:
    def graph(name: str, alone: bool = True) -> Session:
        return onnx_session(exported / f"{'int8-' * (precision == 'int8')}{name}.onnx", threads, alone)

    if "wav2vec2" in model.name:
        whole = graph("model")
        return lambda x: list(whole.run(None, {"x0": x})[0][0].argmax(-1).tolist())
    listen, step = graph("listen", False), graph("step")

    def greedy(x: NDArray[np.float32]) -> list[int]:
        audio, tokens, position = listen.run(None, {"x0": x}), list(PROMPT), 0
        past = [cache[:, :, :0] for cache in audio]
        while tokens[-1] != END and position < 447:
            inputs = [np.array([[tokens[position], position]]), *audio, *past]
            logits, *past = step.run(None, {f"x{i}": value for i, value in enumerate(inputs)})
            position += 1
            tokens += [int(logits[0, 0, : END + 1].argmax())] if position == len(tokens) else []
        return tokens

    return greedy


def ctranslate(_model: Path, exported: Path, precision: str, threads: int) -> Peer:
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]  # for its converters
    import ctranslate2

    whisper = ctranslate2.models.Whisper(str(exported / "ct2"), compute_type=precision, intra_threads=threads)
    return lambda x: list(
        whisper.generate(ctranslate2.StorageView.from_array(x), [PROMPT], beam_size=1)[0].sequences_ids[0]
    )


def text_of(model: Path, tokens: list[int]) -> str:
    """Enough for English."""
    names = {number: name for name, number in json.loads((model / "vocab.json").read_text()).items()}
    if "wav2vec2" in model.name:
        return "".join(names[token] for token, _ in itertools.groupby(tokens) if token != 0).replace("|", " ")
    return "".join(names[token] for token in tokens if token < END).replace("\u0120", " ")


def transcribe(job: Job) -> Callable[[], object]:
    model, audio, precision, exported = Path(job.more[0]), job.more[1], job.more[2], Path(job.more[3])
    make = {"PyTorch": pytorch, "ONNX Runtime": onnx_runtime, "CTranslate2": ctranslate}[job.contestant]
    peer, features, samples = (
        make(model, exported, precision, job.threads),
        front_end(model),
        soundfile.read(audio, dtype="float32")[0],
    )
    (job.folder / f"{job.contestant}.txt").write_text(text_of(model, peer(features(samples))))
    return lambda: peer(features(samples))
