"""The recipe's PyTorch twin, with the options that the recipe's checkpoint records.

`train` trains it anew, and prints its seconds and errors beside ragtag's. `emit` writes the recipe's own model's log
probabilities on the validation part, for search.py. Both first check that the twin hears what `speech` does.
"""

import argparse
import math
import random
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import soundfile
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from twin_model import BANDS, Conformer


@dataclass
class Recording:
    path: str
    text: str
    features: Tensor


def log_mel(path: str, rate: int) -> Tensor:
    samples, own_rate = soundfile.read(path, dtype="float32")
    if own_rate != rate:
        raise SystemExit(f"{path} has {own_rate} Hz, and the twin does not resample")
    window = rate // 40
    size = 1 << (window - 1).bit_length()
    spectrum = torch.stft(
        torch.from_numpy(samples), size, rate // 100, window, torch.hann_window(window), return_complex=True
    )
    edges = 700 * torch.expm1(torch.linspace(0, math.log1p(rate / 1400), BANDS + 2))[:, None]
    hertz = torch.linspace(0, rate / 2, size // 2 + 1)
    rising, falling = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2]), (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    bands = (torch.minimum(rising, falling).relu() @ spectrum.abs().square() + 1e-8).log().T
    return (bands - bands.mean(0)) / (bands.std(0, correction=0) + 1e-5)


def augmented(features: Tensor, time_masks: int) -> Tensor:
    """Speed, gain and spectral tilt, and then SpecAugment."""
    frames = torch.arange(0.5 + 3 * random.random(), len(features), random.uniform(0.85, 1.15)).long()
    waves = torch.cos(torch.arange(4)[:, None] * torch.linspace(0, math.pi, BANDS))
    x = random.uniform(0.8, 1.2) * features[frames.clamp(max=len(features) - 1)] + 0.25 * torch.randn(4) @ waves
    for view, count, widest in ((x, time_masks, min(10, len(x) // 10)), (x.T, 2, 6)):
        for _ in range(count):
            width = random.randint(0, widest)
            start = random.randint(0, len(view) - width)
            view[start : start + width] = 0
    return x


class Twin:
    def __init__(self, speech: Path, recipe: Path) -> None:
        self.speech, self.recipe = speech, recipe
        with safe_open(recipe / "model" / "checkpoint.safetensors", "pt") as checkpoint:
            self.notes: dict[str, str] = checkpoint.metadata()
        needed = {"model": "conformer", "units": "characters", "normalize": "lower,punctuation", "accumulate": "1"}
        needed |= {"chunk": "0", "decoder-layers": "0", "patience": "0", "noise": "", "reverb": ""}
        for name, value in needed.items():
            if self.notes[f"option--{name}"] != value:
                raise SystemExit(f"the twin needs --{name} '{value}'")
        self.labels = self.notes["speech.vocabulary"].split("\n")
        self.validation = self.read("validation.tsv")

    def option(self, name: str) -> float:
        return float(self.notes[f"option--{name}"])

    def read(self, manifest: str) -> list[Recording]:
        rows = (line.split("\t") for line in (self.recipe / manifest).read_text().splitlines())
        rate = int(self.option("sample-rate"))
        return [
            Recording(path, " ".join(re.findall(r"\w+(?:'\w+)*", text.lower())), log_mel(path, rate))
            for path, text in rows
        ]

    def new_model(self) -> Conformer:
        return Conformer(
            int(self.option("layers")), int(self.option("hidden")), len(self.labels) + 1, self.option("dropout")
        )

    def run_speech(self, *arguments: object) -> str:
        return subprocess.run([self.speech, *map(str, arguments)], capture_output=True, text=True, check=True).stdout

    def checked_emissions(self) -> list[Tensor]:
        """Those of the recipe's own weights."""
        model = self.new_model().eval()
        with safe_open(self.recipe / "model" / "model.safetensors", "pt") as weights:
            model.load_state_dict({name: weights.get_tensor(name) for name in model.state_dict()})
        with torch.no_grad():
            emissions = [model([one.features])[0][0] for one in self.validation]
        ours = self.run_speech("transcribe", self.recipe / "model", *(one.path for one in self.validation)).splitlines()
        same = 0
        for log_p, text in zip(emissions, ours, strict=True):
            labels = [label for label, _ in groupby(log_p.argmax(1).tolist()) if label < len(self.labels)]
            same += "".join(self.labels[label] for label in labels).split() == text.split()
        print(f"with the same weights, the twin hears the same text in {same} of {len(ours)} recordings")
        if same < 0.9 * len(ours):  # rounding decides a few near ties
            raise SystemExit("so it is another model")
        return emissions

    def batches(self, recordings: list[Recording]) -> list[list[Recording]]:
        most, most_frames = self.option("batch"), self.option("batch-frames") or math.inf
        found: list[list[Recording]] = [[]]
        for one in random.sample(recordings, len(recordings)):
            frames = sum(len(other.features) for other in [*found[-1], one])
            if found[-1] and (len(found[-1]) == most or frames > most_frames):
                found.append([])
            found[-1].append(one)
        return found

    def losses(self, model: Conformer, batch: list[Recording]) -> tuple[Tensor, Tensor]:
        """The last layer's, and the objective."""
        last, middle, steps = model([augmented(one.features, int(self.option("time-masks"))) for one in batch])
        labels = torch.tensor([self.labels.index(letter) for one in batch for letter in one.text])
        lengths = torch.tensor([len(one.text) for one in batch])

        def ctc(log_p: Tensor) -> Tensor:
            total = nn.functional.ctc_loss(log_p.transpose(0, 1), labels, steps, lengths, len(self.labels), "sum", True)
            return total / len(labels)

        loss, share = ctc(last), self.option("intermediate-ctc")
        return loss, (1 - share) * loss + share * ctc(middle) if share > 0 else loss

    def train(self, epochs: int) -> tuple[dict[str, Tensor], list[float]]:
        """The mean of the last epochs' weights, and each epoch's seconds."""
        training = self.read("train.tsv")
        plans = [self.batches(training) for _ in range(epochs)]
        model = self.new_model()
        optimizer = torch.optim.AdamW(
            model.parameters(), betas=(0.9, 0.98), weight_decay=self.option("weight-decay"), fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            self.option("learning-rate"),
            sum(map(len, plans)),
            pct_start=self.option("warm-up"),
            cycle_momentum=False,
        )
        states, seconds = [], []
        for plan in plans:
            start, reported = time.perf_counter(), []
            for batch in plan:
                loss, objective = self.losses(model, batch)
                optimizer.zero_grad()
                objective.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1)
                optimizer.step()
                schedule.step()
                reported.append(loss.item())
            seconds.append(time.perf_counter() - start)
            print(f"epoch {len(seconds)} loss {statistics.mean(reported):.4f} seconds {seconds[-1]:.2f}", flush=True)
            states.append({name: value.clone() for name, value in model.state_dict().items()})
            states = states[-int(self.option("average")) :]
        mean = {
            name: torch.stack([state[name].double() for state in states]).mean(0).to(value.dtype)
            for name, value in states[0].items()
        }
        return mean, seconds

    def compare(self, epochs: int | None, threads: int) -> None:
        """`speech` is timed on a few epochs of its own, and scores both models."""
        weights, seconds = self.train(epochs or int(self.option("epochs")))
        flags = [f"{key[6:]}={value}" for key, value in self.notes.items() if key.startswith("option--") and value]
        flags = [flag for flag in flags if not flag.startswith(("--epochs=", "--validation="))]
        with tempfile.TemporaryDirectory() as folder:
            manifest = self.recipe / "train.tsv"
            ours = self.run_speech(
                "train", manifest, "--out", folder, "--epochs", min(len(seconds), 4), "--threads", threads, *flags
            )
            save_file(
                weights,
                Path(folder, "model.safetensors"),
                {key: value for key, value in self.notes.items() if key.startswith("speech.")},
            )
            for name, model in (("ragtag", self.recipe / "model"), ("PyTorch", Path(folder))):
                print(
                    name,
                    "on the validation part:",
                    *self.run_speech("eval", model, self.recipe / "validation.tsv").splitlines()[-2:],
                )
        our_seconds = statistics.median(float(line.split()[-1]) for line in ours.splitlines())
        theirs = statistics.median(seconds)
        print(f"an epoch: ragtag {our_seconds:.2f} s, PyTorch {theirs:.2f} s, ratio {theirs / our_seconds:.2f}")

    def emit(self, emissions: list[Tensor]) -> None:
        folder = self.recipe / "emissions"
        folder.mkdir(exist_ok=True)
        torch.cat(emissions).numpy().tofile(folder / "log_p.f32")
        (folder / "lengths.txt").write_text("".join(f"{len(log_p)}\n" for log_p in emissions))
        (folder / "labels.txt").write_text("".join(label.replace(" ", "|") + "\n" for label in self.labels))
        (folder / "references.txt").write_text("".join(one.text + "\n" for one in self.validation))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["train", "emit"])
    parser.add_argument("speech", type=Path)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--epochs", type=int, help="fewer than the recipe's, to compare only the time")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    torch.backends.mkldnn.enabled = False  # it builds and keeps a convolution for each new length, which is slower
    torch.manual_seed(1)
    random.seed(1)
    twin = Twin(options.speech, options.recipe)
    emissions = twin.checked_emissions()
    if options.command == "train":
        twin.compare(options.epochs, options.threads)
    else:
        twin.emit(emissions)


if __name__ == "__main__":
    main()
