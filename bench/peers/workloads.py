"""What is timed: each workload's sizes, its peers, and its count of operations."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

UTTERANCE = Path("/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav")
LENGTHS = list(range(200, 19, -12))
RUNTIMES = ["ONNX Runtime", "OpenVINO"]
FLOAT32_ONLY = ("ONNX Runtime", "CTranslate2", "OpenBLAS", "OpenBLAS transposed")
OWN_FLOAT32 = "ragtag in float32"
QUANTIZED = ["int8"]
OWNERS = {"whisper": "openai", "wav2vec2": "facebook", "SmolLM2": "HuggingFaceTB", "all": "sentence-transformers"}
RATE = 1e-12  # of SGD: so small that every step meets the same numbers


@dataclass(frozen=True)
class Workload:
    name: str  # up to its first space, what --only picks
    kind: str  # what the workers call it
    peers: list[str]
    sizes: dict[str, object] = field(default_factory=dict)
    mode: str = "infer"
    precision: str = "float32"
    flop: int = 0
    bytes: int = 0
    depth: int = 1  # products in series, on the way to the output
    relus: int = 0  # the same for ReLUs and max pooling
    items: int = 1  # the time is shown for one
    threads: tuple[int, ...] = (1, 2)
    shows_memory: bool = False

    @property
    def family(self) -> str:
        return re.split("[ ,]", self.name)[0]

    @property
    def title(self) -> str:
        return self.name if self.precision == "float32" else f"{self.name}, {self.precision}"

    def settings(self) -> dict[str, str]:
        every = self.sizes | {"mode": self.mode, "precision": self.precision, "rate": RATE}
        return {name: ",".join(map(str, it)) if isinstance(it, list) else str(it) for name, it in every.items()}


class Sizes:
    """Without a seed, the standard sizes. With one, others near them that are not round."""

    def __init__(self, seed: int | None, family: str) -> None:
        self.rng = None if seed is None else random.Random(f"{family} {seed}")

    def near(self, standard: int, multiple: int = 1) -> int:
        if self.rng is None or standard <= 2:
            return standard
        count = max(1, round(standard * self.rng.uniform(0.7, 1.3) / multiple))
        return multiple * (count + 1 if count % 8 == 0 else count)

    def lengths(self, standard: list[int]) -> list[int]:
        """The longest comes first."""
        if self.rng is None:
            return standard
        shortest, longest = self.near(min(standard)), self.near(max(standard))
        if min(standard) == max(standard):
            shortest = longest
        count = self.near(len(standard))
        return sorted((self.rng.randint(*sorted((shortest, longest))) for _ in range(count)), reverse=True)


def package(name: str) -> Path:
    spec = find_spec(name)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def in_both_precisions(w: Workload) -> Iterator[Workload]:
    yield w
    yield replace(w, precision="bfloat16", peers=[peer for peer in w.peers if peer not in FLOAT32_ONLY])


def training(w: Workload, first_layer_flop: int = 0) -> Iterator[Workload]:
    """Backward costs twice as much as forward, but for a first layer whose input gets no gradient."""
    return in_both_precisions(replace(w, mode="train", flop=3 * w.flop - first_layer_flop))


def recurrent(seed: int | None) -> Iterator[Workload]:
    draw = Sizes(seed, "blstm")
    lengths, inputs, units = draw.lengths(LENGTHS), draw.near(120), draw.near(128)
    per_input = 2 * 2 * 4 * units * sum(lengths)  # in both directions
    sizes = {"lengths": lengths, "inputs": inputs, "units": units}
    peers = ["PyTorch padded", "PyTorch packed"]
    yield from training(
        Workload("blstm", "blstm", peers, sizes, flop=per_input * (inputs + 4 * units), depth=16), per_input * inputs
    )

    draw = Sizes(seed, "lstm")
    lengths, units = draw.lengths([50] * 32), draw.near(640)
    product = 2 * 4 * units * units * sum(lengths)
    sizes = {"lengths": lengths, "inputs": units, "units": units}
    yield from training(Workload("lstm", "lstm", ["PyTorch"], sizes, flop=2 * product, depth=8), product)


def transformers(seed: int | None) -> Iterator[Workload]:
    for name, layers, standard_heads, standard_lengths in ("transformer", 6, 4, LENGTHS), ("wide", 3, 12, [180] * 6):
        draw = Sizes(seed, name)
        heads, lengths = draw.near(standard_heads), draw.lengths(standard_lengths)
        width = heads * draw.near(64, multiple=2)
        inner = draw.near(4 * width)
        frames, pairs = sum(lengths), sum(length**2 for length in lengths)
        flop = layers * (2 * frames * width * (4 * width + 2 * inner) + 4 * width * pairs)
        sizes = {"lengths": lengths, "layers": layers, "width": width, "heads": heads, "inner": inner}
        w = Workload(name, "transformer", [], sizes, flop=flop, depth=6 * layers, relus=layers)
        if name == "wide":
            train = infer = ["PyTorch", "PyTorch compiled"]
        else:
            train = ["PyTorch one by one", "PyTorch packed", "PyTorch packed and compiled"]
            infer = ["PyTorch nested", "PyTorch packed"]
        first_layer = 2 * frames * width * 3 * width
        for each in training(replace(w, name=f"{name}-train", peers=train, shows_memory=name == "wide"), first_layer):
            is_beside_float32 = name == "wide" and each.precision == "bfloat16"
            yield replace(each, peers=[*each.peers, OWN_FLOAT32]) if is_beside_float32 else each
        yield from in_both_precisions(replace(w, name=f"{name}-infer", peers=[*infer, *RUNTIMES]))


def halved(length: int) -> int:
    return (length + 1) // 2


def conformer(seed: int | None) -> Iterator[Workload]:
    draw = Sizes(seed, "conformer")
    lengths = draw.lengths([1200, 1114, 1029, 943, 857, 771, 686, 600])
    layers, heads, bands, kernel = 6, 4, draw.near(80), draw.near(31) | 1
    width = heads * draw.near(64, multiple=2)
    inner = draw.near(4 * width)
    steps = [halved(halved(length)) for length in lengths]
    first_layer = 2 * 9 * width * halved(bands) * sum(map(halved, lengths))
    front = first_layer + 2 * (9 + 1) * width * width * halved(halved(bands)) * sum(steps)
    layer = 2 * sum(steps) * width * (4 * inner + 7 * width + kernel) + 4 * width * sum(step**2 for step in steps)
    sizes = {"lengths": lengths, "steps": steps, "bands": bands, "layers": layers}
    sizes |= {"width": width, "heads": heads, "inner": inner, "kernel": kernel}
    peers = ["PyTorch packed", "PyTorch packed and compiled"]
    w = Workload(
        "conformer-train", "conformer", peers, sizes, flop=front + layers * layer, depth=3 + 11 * layers, relus=2
    )
    yield from training(w, first_layer)
    yield from in_both_precisions(replace(w, name="conformer-infer", peers=[*peers, *RUNTIMES]))


def resnet_flop(height: int, width: int, outputs: int) -> tuple[int, int]:
    """For one image: those of all convolutions, and those of the first."""
    channels = outputs // 8
    total = first = 2 * 49 * 3 * channels * halved(height) * halved(width)
    height, width = halved(halved(height)), halved(halved(width))
    total += 4 * 2 * 9 * channels**2 * height * width
    for _ in range(3):
        height, width, channels = halved(height), halved(width), 2 * channels
        total += 2 * ((9 + 1) * channels // 2 + 3 * 9 * channels) * channels * height * width
    return total, first


def convolutions(seed: int | None) -> Iterator[Workload]:
    def both_modes(w: Workload, first_layer_flop: int) -> Iterator[Workload]:
        yield from training(replace(w, name=f"conv-train {w.name}"), first_layer_flop)
        yield from in_both_precisions(replace(w, name=f"conv-infer {w.name}", peers=[*w.peers, *RUNTIMES]))

    draw, peers = Sizes(seed, "conv"), ["PyTorch"]
    for stride, standard in (1, (16, 28, 28, 128, 128)), (2, (8, 800, 80, 1, 256)):
        images, height, width, inputs, outputs = map(draw.near, standard)
        flop = 2 * 9 * inputs * outputs * images * -(-height // stride) * -(-width // stride)
        sizes: dict[str, object] = {"images": images, "height": height, "width": width, "inputs": inputs}
        sizes |= {"outputs": outputs, "stride": stride, "input_gradient": int(inputs > 1)}
        w = Workload(f"{inputs} to {outputs}", "conv", peers, sizes, flop=flop, relus=1)
        yield from both_modes(w, 0 if inputs > 1 else flop)
    images, height, width, outputs = draw.near(8), draw.near(224), draw.near(224), draw.near(512, multiple=8)
    total, first = resnet_flop(height, width, outputs)
    sizes = {"images": images, "height": height, "width": width, "inputs": 3, "outputs": outputs, "classes": 1000}
    w = Workload("ResNet-18", "resnet", peers, sizes, flop=images * (total + 2 * outputs * 1000), depth=18, relus=18)
    yield from both_modes(w, images * first)


def losses(seed: int | None) -> Iterator[Workload]:
    draw = Sizes(seed, "ctc")
    lengths = draw.lengths(LENGTHS)
    sizes = {"lengths": lengths, "label_counts": [length // 4 for length in lengths], "classes": draw.near(999)}
    yield Workload("ctc", "ctc", ["PyTorch"], sizes, mode="train")
    frames, inputs, classes = map(Sizes(seed, "head").near, (800, 512, 32000))
    sizes = {"frames": frames, "inputs": inputs, "classes": classes}
    peers = ["PyTorch", "PyTorch compiled"]
    yield from training(Workload("head", "head", peers, sizes, flop=2 * frames * inputs * classes))


def kernels(seed: int | None) -> Iterator[Workload]:
    yield Workload("step", "step", ["Eigen", "ONNX Runtime"], {"samples": 4096}, items=4096, threads=(1,))
    openblas = next(package("scipy_openblas32").glob("lib/libscipy_openblas*.so"))
    draw, peers = Sizes(seed, "gemm"), ["OpenBLAS", "OpenBLAS transposed", "PyTorch", "PyTorch oneDNN", "OpenVINO"]
    for standard in (1024, 1024, 1024), (16, 1024, 256), (1, 1024, 256):
        m, n, k = map(draw.near, standard)
        sizes = {"rows": m, "outputs": n, "inputs": k, "openblas": openblas}
        yield from in_both_precisions(Workload(f"gemm {m} x {n} x {k}", "gemm", peers, sizes, flop=2 * m * n * k))
    width = Sizes(seed, "decode").near(2048)
    for precision, bytes_each in ("float32", 4), ("float16", 2), ("bfloat16", 2), ("int8", 1):
        layers = round(200e6 / (bytes_each * width**2))
        sizes = {"width": width, "layers": layers, "bytes": layers * bytes_each * width**2}
        yield Workload("decode", "decode", ["reading"], sizes, precision=precision, depth=layers)
    for power in 12, 24:
        peers = ["xsimd by hand", "xtensor"]
        yield Workload(f"fuse 2^{power}", "fuse", peers, {"count": 2**power}, bytes=16 * 2**power, threads=(1,))


def pretrained(build: Path) -> Iterator[Workload]:
    models = {"wav2vec2": "wav2vec2-base-960h", "whisper tiny": "whisper-tiny", "whisper base": "whisper-base"}
    for name, model in models.items():
        peers = ["ONNX Runtime", "CTranslate2"] if "whisper" in name else RUNTIMES
        paths: dict[str, object] = {"model": build / "models" / model, "exported": build / "exported" / model}
        w = Workload(name, "transcribe", peers, paths | {"audio": UTTERANCE}, shows_memory=True)
        yield from in_both_precisions(replace(w, peers=[*peers, "PyTorch"]))
        yield replace(w, precision="int8")


def sentences(count: int) -> list[str]:
    """English of mixed length that every Python has: from its language reference."""
    from pydoc_data.topics import topics

    paragraphs = (
        " ".join(each.split()) for text in topics.values() for each in text.split("\n\n") if each[:1].isalpha()
    )
    found = (sentence for each in paragraphs for sentence in re.split(r"(?<=[a-z]\.) (?=[A-Z])", each))
    return [sentence for sentence in dict.fromkeys(found) if sentence.endswith(".")][:count]


def beside_ggml(build: Path) -> Iterator[Workload]:
    """Both with and without their flash attention. With float16, ragtag's weights have 16 bits, and its products 32."""
    whisper = {"model": build / "models" / "whisper-tiny", "audio": UTTERANCE}
    llama = {"model": build / "models" / "SmolLM2-135M-Instruct", "text": build / "sentences.txt"}
    prompt = llama | {"length": 512, "chunk": 512, "scored": 4096}
    write = llama | {"length": 128, "chunk": 1, "scored": 512}
    for precision in "float16", "bfloat16", *QUANTIZED:
        w = Workload("", "language", ["llama.cpp", "llama.cpp flash"], precision=precision)
        yield replace(w, name="llama-prompt", sizes=dict(prompt), items=512)
        yield replace(w, name="llama-write", sizes=dict(write), items=128, shows_memory=True)
        if precision != "bfloat16":
            peers = ["whisper.cpp", "whisper.cpp flash"]
            yield Workload(
                "whisper-cpp tiny", "transcribe", peers, dict(whisper), precision=precision, shows_memory=True
            )


def text(build: Path) -> Iterator[Workload]:
    sizes: dict[str, object] = {"text": build / "sentences.txt"}
    paths = {"model": build / "models" / "all-MiniLM-L6-v2", "exported": build / "exported" / "all-MiniLM-L6-v2"}
    w = Workload("embed", "embed", RUNTIMES, sizes | paths, depth=36)
    yield from in_both_precisions(replace(w, peers=[*RUNTIMES, "sentence-transformers"]))
    yield replace(w, precision="int8")
    sizes = sizes | {"model": build / "models" / "SmolLM2-135M-Instruct", "rank": 8, "texts": 4, "length": 64}
    yield from in_both_precisions(Workload("lora", "lora", ["PyTorch with PEFT"], sizes, "train", shows_memory=True))


def workloads(build: Path, seed: int | None) -> Iterator[Workload]:
    for families in transformers, conformer, recurrent, convolutions, losses, kernels:
        yield from families(seed)
    for models in pretrained, beside_ggml, text:
        yield from models(build)
