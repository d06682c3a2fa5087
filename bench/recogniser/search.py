"""CTC search with an n-gram model, beside flashlight-text and pyctcdecode, on one thread at the same beam.

Each contestant gets the same grid of weights on the recipe's validation part, and is shown at its fewest word errors.
First, on problems small enough to search whole, our scores must be pyctcdecode's.
"""

import argparse
import itertools
import math
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
import pyctcdecode
from flashlight.lib.text import decoder as fl
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary

Result = tuple[list[str], float]  # the texts, and the seconds
Contestant = Callable[..., Result]  # from the weight, the word bonus and perhaps the penalty for unknown words


@dataclass
class Problem:
    worker: Path
    folder: Path
    lm: Path
    beam: int

    def __post_init__(self) -> None:
        self.labels = (self.folder / "labels.txt").read_text().split()
        frames = np.fromfile(self.folder / "log_p.f32", np.float32).reshape(-1, len(self.labels) + 1)
        self.emissions = np.split(frames, np.loadtxt(self.folder / "lengths.txt", int).cumsum()[:-1])
        unigrams = self.lm.read_text().split("\\1-grams:\n")[1].split("\n\n")[0]
        self.words = [line.split("\t")[1] for line in unigrams.splitlines() if "<" not in line]

    def run_worker(self, n_best: int, *options: object) -> tuple[list[list[str]], float]:
        command = [self.worker, "search", self.lm, self.folder, self.beam, n_best, *options]
        *rows, seconds = subprocess.check_output(list(map(str, command)), text=True).splitlines()
        return [row.split("\t") for row in rows], float(seconds)

    def ours(self, margins: tuple[float, float], mode: str, weight: float, bonus: float, unknown: float = 0) -> Result:
        rows, seconds = self.run_worker(1, weight, bonus, unknown, *margins, mode)
        return [text for _, _, text in rows], seconds

    def timed(self, decode: Callable[[Any], str]) -> Result:
        start = time.perf_counter()
        return [" ".join(decode(log_p).split()) for log_p in self.emissions], time.perf_counter() - start

    def pyctc_decoder(self, **weights: float) -> Any:  # noqa: ANN401
        labels = [label.replace("|", " ") for label in self.labels]
        return pyctcdecode.build_ctcdecoder([*labels, ""], str(self.lm), self.words, **weights)

    def pyctc(self, weight: float, bonus: float, unknown: float) -> Result:
        """It charges an unknown word as a whole, so a penalty of 2 for each of our characters is its default of -10."""
        decoder = self.pyctc_decoder(alpha=weight, beta=bonus, unk_score_offset=-5 * unknown)
        return self.timed(lambda log_p: decoder.decode(log_p, beam_width=self.beam))

    def flashlight_lexicon(self, tokens: int, threshold: float, weight: float, bonus: float) -> Result:
        """Its weights are for logarithms to the base 10."""
        words = [*self.words, "<unk>"]
        lm = KenLM(str(self.lm), Dictionary(words))
        space = self.labels.index("|")
        trie = fl.Trie(len(self.labels) + 1, space)
        for number, word in enumerate(self.words):
            trie.insert([*map(self.labels.index, word), space], number, lm.score(lm.start(False), number)[1])
        trie.smear(fl.SmearingMode.MAX)
        options = fl.LexiconDecoderOptions(
            self.beam, tokens, threshold, weight * math.log(10), bonus, -math.inf, 0, True, fl.CriterionType.CTC
        )
        decoder = fl.LexiconDecoder(options, trie, lm, space, len(self.labels), len(self.words), [], False)
        ending = np.full((1, len(self.labels) + 1), -30, np.float32)  # its words end with a space, also the last
        ending[0, space] = 0

        def decode(log_p: Any) -> str:  # noqa: ANN401
            frames = np.concatenate([log_p, ending])
            return " ".join(
                words[word] for word in decoder.decode(frames.ctypes.data, *frames.shape)[0].words if word >= 0
            )

        return self.timed(decode)

    def flashlight_free(self, tokens: int, threshold: float, weight: float, bonus: float) -> Result:
        """It gives its bonus for each frame of a space."""
        lm = KenLM(str(self.lm), Dictionary([*(label.replace("|", "<space>") for label in self.labels), "<blank>"]))
        options = fl.LexiconFreeDecoderOptions(
            self.beam, tokens, threshold, weight * math.log(10), bonus, True, fl.CriterionType.CTC
        )
        decoder = fl.LexiconFreeDecoder(options, lm, self.labels.index("|"), len(self.labels), [])
        texts = [label.replace("|", " ") for label in self.labels] + [""]

        def decode(log_p: Any) -> str:  # noqa: ANN401
            return "".join(
                texts[label]
                for label, _ in itertools.groupby(decoder.decode(log_p.ctypes.data, *log_p.shape)[0].tokens)
            )

        return self.timed(decode)


def check_against_pyctcdecode(worker: Path) -> None:
    """A text may be spelled with more spaces, so its probability is the sum over several of our hypotheses.
    pyctcdecode scores an empty word after a last space, so the last frame has only letters."""
    lm = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "text" / "lmplz.arpa"
    count, frames = 20, 5
    chances = np.random.default_rng(1).dirichlet(np.ones(5), (count, frames))
    chances[:, -1, [0, 4]] = 1e-15
    log_p = np.log(chances / chances.sum(2, keepdims=True)).astype(np.float32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log_p.tofile(folder / "log_p.f32")
        (folder / "lengths.txt").write_text(f"{frames}\n" * count)
        (folder / "labels.txt").write_text("|\na\nb\nc\n")
        problem = Problem(worker, folder, lm, beam=5000)
        ours: dict[tuple[int, str], float] = defaultdict(float)
        for source, score, text in problem.run_worker(problem.beam, 0.7, 1.5, 0, "inf", "inf", "open")[0]:
            ours[int(source), text] += math.exp(float(score))
    decoder = problem.pyctc_decoder(alpha=0.7, beta=1.5, unk_score_offset=0)
    differences = [
        abs(score - math.log(ours[number, text]))
        for number, emissions in enumerate(problem.emissions)
        for text, *_, score in decoder.decode_beams(emissions, problem.beam, beam_prune_logp=-1000, token_min_logp=-30)
    ]
    print(f"{len(differences)} scores of whole searches differ from pyctcdecode's by at most {max(differences):.1e}")
    if max(differences) > 1e-4:
        raise SystemExit("that is more than rounding")


def contest(
    title: str, contestants: dict[str, Contestant], references: list[str], grid: list[tuple[float, ...]]
) -> None:
    print(f"\n{title}")
    for name, contestant in contestants.items():
        results = {weights: contestant(*weights) for weights in grid}
        best = min(grid, key=lambda weights: jiwer.wer(references, results[weights][0]))
        texts, seconds = results[best]
        seconds = min(seconds, *(contestant(*best)[1] for _ in range(2)))
        errors = f"WER {jiwer.wer(references, texts):.2%}, CER {jiwer.cer(references, texts):.2%}"
        print(f"  {name:44} {seconds:8.3f} s, {errors}, at {best}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker", type=Path)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--beam", type=int, default=64)
    parser.add_argument("--weights", type=float, nargs="+", default=[0.15, 0.3, 0.5, 0.9])
    parser.add_argument("--bonuses", type=float, nargs="+", default=[0, 1.5, 3, 4.5])
    parser.add_argument("--penalties", type=float, nargs="+", default=[1, 2, 4], help="for unknown words")
    options = parser.parse_args()
    check_against_pyctcdecode(options.worker)

    folder = options.recipe / "emissions"
    words, characters = (
        Problem(options.worker, folder, options.recipe / f"{units}.arpa", options.beam)
        for units in ("words", "characters")
    )
    references = (folder / "references.txt").read_text().splitlines()
    contest(
        "A model of words, and any word allowed",
        {
            "ragtag, with speech's margins": partial(words.ours, (10, 30), "open"),
            "ragtag, with pyctcdecode's margins": partial(words.ours, (5, 10), "open"),
            "pyctcdecode": words.pyctc,
        },
        references,
        list(itertools.product(options.weights, options.bonuses, options.penalties)),
    )
    # A lexicon cuts each word that it lacks into several, so there words are charged, and not rewarded.
    contest(
        "A model of words, and only its words allowed",
        {
            "ragtag, with speech's margins": partial(words.ours, (math.inf, 30), "lexicon"),
            "ragtag, with a beam margin of 15": partial(words.ours, (math.inf, 15), "lexicon"),
            "ragtag, with a beam margin of 10": partial(words.ours, (math.inf, 10), "lexicon"),
            "flashlight-text, all labels, threshold 30": partial(words.flashlight_lexicon, len(words.labels) + 1, 30),
            "flashlight-text, 6 labels, threshold 15": partial(words.flashlight_lexicon, 6, 15),
        },
        references,
        [(weight, -bonus) for weight, bonus in itertools.product(options.weights, options.bonuses)],
    )
    contest(
        "A model of characters",
        {
            "ragtag, with speech's margins": partial(characters.ours, (10, 30), "open"),
            "flashlight-text, 6 labels, threshold 15": partial(characters.flashlight_free, 6, 15),
        },
        references,
        list(itertools.product(options.weights, options.bonuses)),
    )


if __name__ == "__main__":
    main()
