"""Whether a peer's results are ragtag's, as far as their precision lets them be."""

import difflib
import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from workloads import Workload

# The largest relative error of one product's operands. float32's allows for the rounding of long sums.
ROUNDOFF = {"float32": 2**-20, "float16": 2**-20, "bfloat16": 2**-8, "int8": 2**-7, "int4": 2**-3}


def tolerance(w: Workload, kind: str) -> float:
    """Relative to the norm of a result; unrelated results differ by 1.4.

    Rounding errors are independent, so they add in squares over the products in series, of which a gradient has passed
    twice as many. A ReLU whose input is within that error of zero may open on one side only, and its gradient then
    differs wholly: a share `error` of them adds `error` to the square. On a ResNet-18, that puts a gradient in
    float32 about 0.004 from the one in float64.
    """
    roundoff = ROUNDOFF[w.precision]
    error = roundoff * math.sqrt(w.depth)
    if kind != "gradient":
        return max(1e-4, 2 * error)
    return max(2e-3, math.sqrt(8 * error**2 + 2 * error * w.relus))


def perplexity(folder: Path, contestant: str) -> float:
    return float((folder / f"{contestant}.perplexity").read_text())


def differences(w: Workload, folder: Path, peer: str) -> dict[str, tuple[float, float]]:
    """For each result that the peer wrote, how far it is from ragtag's and how far it may be."""
    if w.kind == "transcribe":
        said, heard = (re.findall(r"\w+", (folder / f"{name}.txt").read_text()) for name in ("ragtag", peer))
        allowed = {"float32": 0, "float16": 0.1, "bfloat16": 0.1}.get(w.precision, 0.2)
        return {"text": (1 - difflib.SequenceMatcher(None, said, heard).ratio(), allowed)}
    if w.kind == "language":  # this only tells that both run the model; the table shows which does it better
        return {"perplexity": (abs(math.log(perplexity(folder, "ragtag") / perplexity(folder, peer))), 0.25)}
    found = {}
    for kind in "output", "start", "gradient":  # the start is that of the output
        if not (folder / f"{peer}.{kind}").exists():
            continue
        theirs = np.fromfile(folder / f"{peer}.{kind}", np.float32)
        if kind == "start":
            ours = np.fromfile(folder / "ragtag.output", np.float32, len(theirs))
        else:
            ours = np.fromfile(folder / f"ragtag.{kind}", np.float32)
        found[kind] = (worst_block(ours, theirs), tolerance(w, kind))
    return found or {"output": (math.inf, 0)}


def worst_block(ours: NDArray[np.float32], theirs: NDArray[np.float32]) -> float:
    """Block by block, or large values in one place would hide wrong ones in another."""
    if len(ours) != len(theirs):
        return math.inf
    count = min(8, len(ours))
    blocks = zip(np.array_split(ours, count), np.array_split(theirs, count), strict=True)
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in blocks]))
