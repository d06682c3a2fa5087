"""Sentences to vectors, with their tokenizing; and a step of LoRA on a language model."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from runtimes import onnx_runtime_graph, openvino_graph
from worker import Job, Work

Embed = Callable[[list[str]], NDArray[np.float32]]
BATCH = 32  # sentence-transformers' default


def with_sentence_transformers(job: Job) -> Embed:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(job.threads)
    model = SentenceTransformer(job.settings["model"], device="cpu").to(getattr(torch, job.precision))
    return lambda sentences: model.encode(sentences, batch_size=BATCH, convert_to_tensor=True).float().numpy()


def with_runtime(job: Job) -> Embed:
    """Batches hold sentences of like length, so that there is little padding."""
    from tokenizers import Tokenizer

    model = Path(job.settings["model"])
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(json.loads((model / "sentence_bert_config.json").read_text())["max_seq_length"])
    exported = Path(job.settings["exported"])
    if job.contestant == "OpenVINO":
        graph = openvino_graph(exported / "model.onnx", job)
    else:
        graph = onnx_runtime_graph(
            exported / ("int8-model.onnx" if job.precision == "int8" else "model.onnx"), job.threads
        )

    def embed_all(sentences: list[str]) -> NDArray[np.float32]:
        ids = [each.ids for each in tokenizer.encode_batch_fast(sentences)]
        order = np.argsort([len(each) for each in ids])
        parts = []
        for batch in np.split(order, range(BATCH, len(order), BATCH)):
            mask = np.arange(len(ids[batch[-1]])) < np.array([[len(ids[i])] for i in batch])
            padded = np.zeros(mask.shape, np.int64)
            padded[mask] = np.concatenate([ids[i] for i in batch])
            parts.append(graph([padded, mask.astype(np.int64)])[0].copy())
        return np.concatenate(parts)[np.argsort(order)]

    return embed_all


def embed(job: Job) -> Work:
    peer = with_sentence_transformers(job) if job.contestant == "sentence-transformers" else with_runtime(job)
    sentences = Path(job.settings["text"]).read_text().splitlines()
    job.write("output", peer(sentences))
    return lambda: peer(sentences)


def lora(job: Job) -> Work:
    import peft
    import torch
    import transformers as hf

    torch.set_num_threads(job.threads)
    base = hf.AutoModelForCausalLM.from_pretrained(job.settings["model"], dtype=getattr(torch, job.precision))
    model = peft.get_peft_model(
        base, peft.LoraConfig(r=job.number("rank"), target_modules=["q_proj", "v_proj"])
    ).train()
    optimizer = torch.optim.AdamW(
        [p for p in model.parameters() if p.requires_grad], float(job.settings["rate"]), fused=True
    )
    shape = job.number("texts"), job.number("length") + 1
    batch = torch.from_numpy(job.read("tokens")[: shape[0] * shape[1]]).long().view(shape)

    def work() -> float:
        logits = model(batch[:, :-1], use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    job.write("output", np.array([work()], np.float32))
    return work
