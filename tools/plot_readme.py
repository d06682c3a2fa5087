"""Draws the README's plot, docs/speed.svg, from the first table of docs/performance.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"
SHOWN = {
    "digits": "Training a BLSTM-CTC recogniser",
    "transformer-train": "Training a Transformer",
    "transformer-train, bfloat16": "The same in bfloat16",
    "transformer-infer": "Running a Transformer",
    "whisper tiny": "Whisper tiny",
    "step": "One sample through a small LSTM",
    "llama-write, int8": "A token from SmolLM2 in 8 bits",
    "llama-write, float16": "The same token in 16 bits, our worst loss",
}


def main() -> None:
    lines = (DOCS / "performance.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line.startswith("|")]
    found = [next(row for row in rows if row[0] == workload) for workload in SHOWN]
    ratios = [float(row[3]) for row in found]
    peers = [
        row[2].split(", ")[1].partition(" padded")[0].partition(" packed")[0].removesuffix(" flash") for row in found
    ]

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ragtag", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(8, 2.6), layout="constrained")
    bars = axes.barh(list(SHOWN.values()), ratios, color=["#2b6cb0" if ratio >= 1 else "#c05621" for ratio in ratios])
    for bar, ratio, peer in zip(bars, ratios, peers, strict=True):
        axes.text(max(ratio, 1) + 0.04, bar.get_center()[1], f"{ratio:.2f}, {peer}", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlim=(0, max(ratios) + 0.8), xlabel="ragtag's speed over the fastest peer's, on one core of a Zen 5")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
