#!/usr/bin/env python3
"""Times `transcribe` beside PyTorch, ONNX Runtime and CTranslate2, each in a process of its own.

usage: pretrained.py TRANSCRIBE MODEL_DIR FILE.wav WORK_DIR
"""

import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

THREADS, REPEATS = 2, 5
PROMPT, END = [50258, 50259, 50359, 50363], 50257  # English, without timestamps
Peer = Callable[[NDArray[np.float32]], list[int]]


def export(model: Path, work: Path) -> None:
    """Writes the ONNX graphs, and for Whisper CTranslate2's files."""
    import ctranslate2
    import torch
    import transformers as hf

    def write(module: torch.nn.Module, name: str, inputs: tuple[torch.Tensor, ...], varying: dict[int, int]) -> None:
        names, dynamic = [f"x{i}" for i in range(len(inputs))], {f"x{i}": {axis: "time"} for i, axis in varying.items()}
        torch.onnx.export(module.eval(), inputs, work / name, input_names=names, dynamic_axes=dynamic, dynamo=False)

    work.mkdir(parents=True, exist_ok=True)
    if "wav2vec2" in model.name:
        return write(hf.Wav2Vec2ForCTC.from_pretrained(model), "model.onnx", (torch.zeros(1, 16000),), {0: 1})
    whisper = hf.WhisperForConditionalGeneration.from_pretrained(model)
    decoder = whisper.model.decoder
    heads = whisper.config.decoder_attention_heads

    def split(x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(-1, (heads, -1)).transpose(1, 2)

    class Listen(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.whisper = whisper

        def forward(self, mel: torch.Tensor) -> list[torch.Tensor]:
            audio = whisper.model.encoder(mel).last_hidden_state
            return [
                split(p(audio))
                for layer in decoder.layers
                for p in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
            ]

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.whisper = whisper

        def forward(self, token: torch.Tensor, *caches: torch.Tensor) -> list[torch.Tensor]:
            """The token and its position; each layer's keys and values of the audio; then those of its past."""
            x, grown = decoder.embed_tokens(token[:, :1]) + decoder.embed_positions.weight[token[:, 1:]], []
            attend = torch.nn.functional.scaled_dot_product_attention
            for i, layer in enumerate(decoder.layers):
                own, cross, h = layer.self_attn, layer.encoder_attn, layer.self_attn_layer_norm(x)
                past = caches[2 * (len(decoder.layers) + i) :]
                grown += [torch.cat([past[0], split(own.k_proj(h))], 2), torch.cat([past[1], split(own.v_proj(h))], 2)]
                x = x + own.out_proj(attend(split(own.q_proj(h)), *grown[-2:]).transpose(1, 2).flatten(2))
                heard = attend(split(cross.q_proj(layer.encoder_attn_layer_norm(x))), *caches[2 * i : 2 * i + 2])
                x = x + cross.out_proj(heard.transpose(1, 2).flatten(2))
                x = x + layer.fc2(torch.nn.functional.gelu(layer.fc1(layer.final_layer_norm(x))))
            return [whisper.proj_out(decoder.layer_norm(x)), *grown]

    mel = torch.zeros(1, 80, 3000)
    with torch.no_grad():
        caches = Listen().forward(mel)
        write(Listen(), "listen.onnx", (mel,), {})
        inputs = (torch.zeros(1, 2, dtype=torch.long), *caches, *[cache[:, :, :3].clone() for cache in caches])
        write(Step(), "step.onnx", inputs, dict.fromkeys(range(1 + len(caches), len(inputs)), 2))
    ctranslate2.converters.TransformersConverter(str(model)).convert(str(work / "ct2"), force=True)


def front_end(model: Path) -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
    """In NumPy, so that the other peers' memory is without PyTorch's."""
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


def pytorch(model: Path, _: Path) -> Peer:
    import torch
    import transformers as hf

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    if "wav2vec2" in model.name:
        ctc = hf.Wav2Vec2ForCTC.from_pretrained(model)
        return lambda x: list(ctc(torch.from_numpy(x)).logits[0].argmax(-1).tolist())
    whisper = hf.WhisperForConditionalGeneration.from_pretrained(model)
    return lambda x: list(whisper.generate(torch.from_numpy(x), language="en", task="transcribe")[0].tolist())


def onnx_runtime(model: Path, work: Path) -> Peer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or one graph's threads slow the other's
    graphs = {path.stem: onnxruntime.InferenceSession(path, options) for path in work.glob("*.onnx")}
    if "wav2vec2" in model.name:
        return lambda x: list(graphs["model"].run(None, {"x0": x})[0][0].argmax(-1).tolist())

    def greedy(x: NDArray[np.float32]) -> list[int]:
        audio, tokens, position = graphs["listen"].run(None, {"x0": x}), list(PROMPT), 0
        past = [cache[:, :, :0] for cache in audio]
        while tokens[-1] != END and position < 447:
            inputs = [np.array([[tokens[position], position]]), *audio, *past]
            logits, *past = graphs["step"].run(None, {f"x{i}": value for i, value in enumerate(inputs)})
            position += 1
            tokens += [int(logits[0, 0, : END + 1].argmax())] if position == len(tokens) else []
        return tokens[len(PROMPT) : -1]

    return greedy


def ctranslate(work: Path, precision: str) -> Peer:
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]  # for its converters
    import ctranslate2

    whisper = ctranslate2.models.Whisper(str(work / "ct2"), compute_type=precision, intra_threads=THREADS)
    return lambda x: list(
        whisper.generate(ctranslate2.StorageView.from_array(x), [PROMPT], beam_size=1)[0].sequences_ids[0]
    )


PEERS: dict[str, Callable[[Path, Path], Peer]] = {
    "PyTorch": pytorch,
    "ONNX Runtime": onnx_runtime,
    "CTranslate2": lambda _, work: ctranslate(work, "float32"),
    "CTranslate2 int8": lambda _, work: ctranslate(work, "int8"),
}


def measure(name: str, command: list[str]) -> str:
    result = subprocess.run(["/usr/bin/time", "-f", "peak %M", *command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    seconds = statistics.median(map(float, re.findall(r"^seconds (\S+)", result.stderr, re.M)))
    print(f"{name:18} {seconds:.2f} s {int(result.stderr.split()[-1]) * 1024 / 1e6:5.0f} MB", flush=True)
    return result.stdout


def main() -> None:
    action, model, audio, work = sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
    if action == "export":
        return export(model, work)
    if action in PEERS:
        peer, features, samples = (
            PEERS[action](model, work),
            front_end(model),
            soundfile.read(audio, dtype="float32")[0],
        )
        print(peer(features(samples)))
        for _ in range(REPEATS):
            start = time.perf_counter()
            peer(features(samples))
            print(f"\nseconds {time.perf_counter() - start}", file=sys.stderr)
        return
    own, is_whisper = [sys.executable, __file__], "whisper" in model.name
    if not work.exists():
        subprocess.run([*own, "export", *sys.argv[2:]], check=True, capture_output=True)
    ours = [action, str(model), audio, f"--threads={THREADS}", f"--time={REPEATS}", *["--language=en"] * is_whisper]
    measure("ragtag", ours)
    measure("ragtag int8", [*ours, "--int8"])
    tokens = {name: measure(name, [*own, name, *sys.argv[2:]]) for name in list(PEERS)[: 4 if is_whisper else 2]}
    print("other tokens than PyTorch:", [name for name in tokens if tokens[name] != tokens["PyTorch"]] or "none")


if __name__ == "__main__":
    main()
