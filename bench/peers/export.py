"""Writes a pretrained model as ONNX graphs, and Whisper also for CTranslate2: export.py MODEL_DIR NEW_DIR"""

import sys
from pathlib import Path

import ctranslate2
import torch
import transformers as hf
from onnxruntime.quantization import quantize_dynamic

# Without VNNI, ONNX Runtime's sums of byte products overflow on x86, unless the weights have seven bits.
SATURATES = "avx2" in (FLAGS := Path("/proc/cpuinfo").read_text()) and "vnni" not in FLAGS


class Embedder(torch.nn.Module):
    """BERT, the mean of its tokens, and a length of 1."""

    def __init__(self, model: Path) -> None:
        super().__init__()
        self.bert = hf.BertModel.from_pretrained(model, attn_implementation="eager")

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        bias = (1.0 - mask[:, None, None].float()) * -10000.0
        x = self.bert.encoder(self.bert.embeddings(ids, torch.zeros_like(ids)), bias).last_hidden_state
        return torch.nn.functional.normalize((x * mask[..., None].float()).sum(1))


def export(model: Path, work: Path) -> None:
    def write(
        module: torch.nn.Module,
        name: str,
        inputs: tuple[torch.Tensor, ...],
        varying: dict[int, int],
        batched: bool = False,
    ) -> None:
        names = [f"x{i}" for i in range(len(inputs))]
        dynamic = {f"x{i}": {axis: "time"} | ({0: "batch"} if batched else {}) for i, axis in varying.items()}
        torch.onnx.export(module.eval(), inputs, work / name, input_names=names, dynamic_axes=dynamic, dynamo=False)
        quantize_dynamic(work / name, work / f"int8-{name}", ["MatMul"], per_channel=True, reduce_range=SATURATES)

    if "MiniLM" in model.name:
        inputs = tuple(torch.ones(2, 5, dtype=torch.long) for _ in range(2))
        return write(Embedder(model), "model.onnx", inputs, {0: 1, 1: 1}, batched=True)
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


if __name__ == "__main__":
    partial = Path(sys.argv[2] + ".partial")
    partial.mkdir(parents=True, exist_ok=True)
    export(Path(sys.argv[1]), partial)
    partial.rename(sys.argv[2])
