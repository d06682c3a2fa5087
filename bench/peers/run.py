"""Times ragtag beside its peers, each in a process of its own and in turn, after checking that their results agree."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contest import ContestError, Setup, compete
from programs import ROOT, builds, digits
from table import print_heading
from workloads import OWNERS, QUANTIZED, Workload, sentences, workloads

PRECISIONS = ["float32", "bfloat16", "float16", *QUANTIZED]
ROUNDS = 5
BASELINE_ROUNDS = 21  # two builds of ragtag differ by less than a shared machine's noise


def parse_arguments(build: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run bench --peers", description=__doc__)
    families = [*dict.fromkeys(w.family for w in workloads(build, None)), "digits", "build"]
    names = [*families, *dict.fromkeys(family.split("-")[0] for family in families if "-" in family)]
    parser.add_argument("--only", action="append", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--skip", action="append", choices=names, default=[], metavar="NAME", help="all but this")
    parser.add_argument("--precision", action="append", choices=PRECISIONS, help="by default all")
    parser.add_argument("--threads", type=int, choices=[1, 2], help="by default both")
    parser.add_argument("--seed", type=int, help="draws other sizes, which are not round, from each workload's family")
    parser.add_argument("--rounds", type=int, metavar="N", help=f"{ROUNDS}; with 0, results are only checked")
    parser.add_argument("--digits", type=Path, metavar="MANIFEST", help="by default the recordings of ./run demo")
    parser.add_argument(
        "--baseline", type=Path, metavar="BUILD", help="no peers, but another build of ragtag's speech and peers_ours"
    )
    args = parser.parse_args(sys.argv[2:])
    if args.rounds is None:
        args.rounds = BASELINE_ROUNDS if args.baseline else ROUNDS
    if args.rounds < 0:
        parser.error("--rounds must not be negative")
    return args


def run_workload(w: Workload, setup: Setup, shows_sizes: bool) -> None:
    if "model" in w.sizes and not (model := Path(w.settings()["model"])).joinpath("model.safetensors").exists():
        owner = OWNERS[model.name.split("-")[0]]
        subprocess.run([ROOT / "run", "download", f"{owner}/{model.name}"], check=True, stdout=sys.stderr)
    if "text" in w.sizes:
        Path(w.settings()["text"]).write_text("".join(f"{sentence}\n" for sentence in sentences(1000)))
    if shows_sizes:
        sizes = (f"{name} {size}" for name, size in w.sizes.items() if not isinstance(size, Path))
        print(f"{w.title}: {', '.join(sizes)}", file=sys.stderr)
    compete(w, setup)


def run_digits(manifest: Path | None, precisions: list[str], setup: Setup) -> None:
    demo = setup.build / "demo" / "train.tsv"
    if not manifest and not demo.exists():
        subprocess.run([ROOT / "run", "demo"], check=True, stdout=sys.stderr)
    digits(manifest or demo, [each for each in precisions if each in ("float32", "bfloat16")], setup)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    args = parse_arguments(build)
    setup = Setup(build, args.baseline, [args.threads] if args.threads else [1, 2], args.rounds)
    precisions = args.precision or PRECISIONS
    if "bfloat16" in precisions and b"bfloat16" not in subprocess.check_output([build / "bin" / "peers_peak"]):
        print("This processor has no bfloat16, so those rows are left out.", file=sys.stderr)
        precisions = [each for each in precisions if each != "bfloat16"]

    parts: list[tuple[str, str, Callable[[], None]]] = [
        (w.family, w.title, partial(run_workload, w, setup, args.seed is not None))
        for w in workloads(build, args.seed)
        if w.precision in precisions
    ]
    parts.append(("digits", "digits", partial(run_digits, args.digits, precisions, setup)))
    if not args.baseline and args.rounds > 0 and "float32" in precisions:
        parts.append(("build", "build", partial(builds, build)))

    print_heading()
    failed = []
    for family, title, run in parts:
        names = {family, family.split("-")[0]}
        if names & set(args.skip) or (args.only and not names & set(args.only)):
            continue
        try:
            run()
        except ContestError as error:  # the other workloads go on
            print(f"{title}: {error}", file=sys.stderr)
            failed.append(title)
    if failed:
        sys.exit(f"These failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
