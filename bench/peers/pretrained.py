"""wav2vec2 and Whisper, from samples to tokens."""

import itertools
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from runtimes import onnx_runtime_graph, openvino_graph
from worker import Job, Work

PROMPT, END = [50258, 50259, 50359, 50363], 50257  # English, without timestamps
Peer = Callable[[NDArray[np.float32]], list[int]]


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


def pytorch(job: Job, model: Path, _exported: Path) -> Peer:
    import torch
    import transformers as hf

    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    dtype = getattr(torch, job.precision)
    if "wav2vec2" in model.name:
        ctc = hf.Wav2Vec2ForCTC.from_pretrained(model, dtype=dtype)
        return lambda x: list(ctc(torch.from_numpy(x).to(dtype)).logits[0].argmax(-1).tolist())
    whisper = hf.WhisperForConditionalGeneration.from_pretrained(model, dtype=dtype)
    return lambda x: list(whisper.generate(torch.from_numpy(x).to(dtype), language="en", task="transcribe")[0].tolist())


def greedy(logits_after: Callable[[NDArray[np.int64]], NDArray[np.float32]]) -> list[int]:
    """`logits_after` is given each token in turn, with its position."""
    tokens, position = list(PROMPT), 0
    while tokens[-1] != END and position < 447:
        logits = logits_after(np.array([[tokens[position], position]]))
        position += 1
        if position == len(tokens):
            tokens.append(int(logits[0, 0, : END + 1].argmax()))
    return tokens


def onnx_runtime(job: Job, model: Path, exported: Path) -> Peer:
    prefix = "int8-" if job.precision == "int8" else ""
    if "wav2vec2" in model.name:
        whole = onnx_runtime_graph(exported / f"{prefix}model.onnx", job.threads)
        return lambda x: list(whole([x])[0][0].argmax(-1).tolist())
    listen = onnx_runtime_graph(exported / f"{prefix}listen.onnx", job.threads, alone=False)
    step = onnx_runtime_graph(exported / f"{prefix}step.onnx", job.threads)

    def search(x: NDArray[np.float32]) -> list[int]:
        audio = listen([x])
        past = [cache[:, :, :0] for cache in audio]

        def logits_after(token: NDArray[np.int64]) -> NDArray[np.float32]:
            logits, *past[:] = step([token, *audio, *past])
            return logits

        return greedy(logits_after)

    return search


def openvino(job: Job, _model: Path, exported: Path) -> Peer:
    """Only wav2vec2. On Whisper's decoder step, OpenVINO's results leave ONNX Runtime's from the eighth token on."""
    whole = openvino_graph(exported / "model.onnx", job)
    return lambda x: list(whole([x])[0][0].argmax(-1).tolist())


def ctranslate(job: Job, _model: Path, exported: Path) -> Peer:
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]  # for its converters
    import ctranslate2

    whisper = ctranslate2.models.Whisper(str(exported / "ct2"), compute_type=job.precision, intra_threads=job.threads)
    return lambda x: list(
        whisper.generate(ctranslate2.StorageView.from_array(x), [PROMPT], beam_size=1)[0].sequences_ids[0]
    )


def text_of(model: Path, tokens: list[int]) -> str:
    """Enough for English."""
    names = {number: name for name, number in json.loads((model / "vocab.json").read_text()).items()}
    if "wav2vec2" in model.name:
        return "".join(names[token] for token, _ in itertools.groupby(tokens) if token != 0).replace("|", " ")
    return "".join(names[token] for token in tokens if token < END).replace("\u0120", " ")


def transcribe(job: Job) -> Work:
    model = Path(job.settings["model"])
    makers = {"PyTorch": pytorch, "ONNX Runtime": onnx_runtime, "OpenVINO": openvino, "CTranslate2": ctranslate}
    peer = makers[job.contestant](job, model, Path(job.settings["exported"]))
    features = front_end(model)
    samples = soundfile.read(job.settings["audio"], dtype="float32")[0]
    (job.folder / f"{job.contestant}.txt").write_text(text_of(model, peer(features(samples))))
    return lambda: peer(features(samples))
