"""The checks behind `./run lint`, and `./run format`. `./run lint NAME...` runs only the named checks."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from public_names import public_declarations, without_comment

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include" / "ragtag"
TOOLS = Path(sys.executable).parent
STRICT = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Wshadow",
    "-Wpedantic",
    "-Werror",
    "-fopenmp",
    f"-I{HEADERS.parent}",
]

# A folder includes itself and those on earlier lines. The pretrained models build on the headers at the top.
LEVELS = [
    ["core"],
    ["dims", "kernels"],
    ["tensor"],
    ["autodiff"],
    ["expr", "module"],
    ["ops"],
    ["network"],
    ["layers", "losses", "optim", "search", "io"],
    ["data"],
    ["text"],
    ["train", "testing"],
    ["netdict", "benchmark"],
    [header.name for header in HEADERS.glob("*.hpp")],
    ["models"],
]
HEAVY = re.compile(r"#include <(xtensor|xtl|nlohmann|hdf5|mpi|thrust|cuda|cublas|filesystem|random|regex|iostream)")
UNPORTABLE = re.compile(
    r"\bgnu::|__attribute__|__builtin_|__declspec|include <(?:sys/|unistd|fcntl|windows|pthread|dlfcn)"
)

BUILT_ON_THE_KIT = [
    "network/residual.hpp",
    "network/repeat.hpp",
    "layers/weight_norm.hpp",
    "layers/transformer.hpp",
    "layers/conformer.hpp",
    *(f"models/{name}.hpp" for name in ("bert", "llama", "wav2vec2", "whisper", "parts/attention", "parts/pooling")),
    *(f"models/recognizers/{name}.hpp" for name in ("blstm", "conformer", "ctc", "transducer")),
]

FOR_NVCC = ["cublas.hpp", "cuda_block.hpp", "cuda_status.hpp", "cuda_system.hpp", "cuda_uploads.hpp", "nccl.hpp"]
MACRO_GUARDS = ["hide_macros.hpp", "restore_macros.hpp"]  # they work only as a pair, and every public header has it

# Most of a run of clang-tidy goes into the library's and the system's headers, so each run has several files. A file is
# in the first unit that names it, or else alone. One program's files share a namespace, and others are kept apart.
TIDY_UNITS = [
    ("examples/speech/ranks.cpp", False),  # the first ten depend on the order of their includes, or on global names
    ("examples/g2p/*.cpp", False),
    ("examples/state_space/*.cpp", False),
    ("bench/peers/native.cpp", False),
    ("bench/peers/ours/*.cpp examples/text/on_*.cpp", False),
    ("tests/interface/core.cpp tests/interface/opt_in.cpp", False),
    ("tests/fuzz/netdicts.cpp", False),
    ("tests/fuzz/text.cpp", False),
    ("tests/netdict/to_cpp.cpp", False),
    ("bench/returnn/twins.cpp", False),
    ("tests/unit/ops/*.cpp tests/unit/layers/*.cpp tests/unit/losses/*.cpp", True),
    ("tests/benchmark/*.cpp tests/unit/*.cpp", True),
    ("tests/device/*.cpp bench/gpu/*.cpp", True),
    ("tests/netdict/*.cpp tests/speech/*.cpp tests/ranks/*.cpp tests/*/hdf5.cpp", True),
    ("examples/pretrained/*.cpp examples/text/*.cpp examples/transcribe/*.cpp tests/p[rl]*/*.cpp", True),
    ("tests/fuzz/*.cpp tests/interop/dlpack.cpp", True),
    ("examples/speech/*.cpp", False),
    ("examples/netdict/*.cpp", False),
    ("examples/*.cpp bench/*.cpp", True),
    ("tests/consumer/*.cpp tests/compile_errors/*.cpp tests/guest/plug_in.cpp", True),
]
# The files of a unity build have no entries in compile_commands.json.
UNITY_DEFINITIONS = ["NETDICT_PROGRAM", "TEXT_PROGRAM", "TRANSCRIBE_PROGRAM", "MODELS"]
# The first two need other projects, and the others only include headers or the docs' code blocks.
NOT_TIDIED = r"libtorch|peers/ggml/|after_macros|tests/interface/(docs|examples|release_)"

Command = list[str]


def files(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    return [name for name in subprocess.check_output(listing, text=True).splitlines() if Path(name).exists()]


def cpp_files() -> list[str]:
    return files("*.hpp", "*.cpp", "*.cu")


def failures(commands: Iterable[Command]) -> list[str]:
    def run(command: Command) -> str:
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        return f"{shlex.join(command)}\n{result.stdout}" if result.returncode else ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [output for output in pool.map(run, commands) if output]


def included_by(header: Path) -> list[Path]:
    return [HEADERS / name for name in re.findall(r'#include "ragtag/(.*)"', header.read_text())]


def reached_from(start: Path) -> list[Path]:
    reached = [start]
    for header in reached:
        reached += [target for target in included_by(header) if target not in reached]
    return reached


def private_uses() -> list[str]:
    """The public headers are directly in include/ragtag/ and its models/. The examples and benchmarks use no others."""
    private = re.compile(r'#\s*include\s*[<"](?:.*/)?ragtag/(?!models/\w+\.hpp)\w+/.*|\bdetail::\w+')
    programs = [name for name in cpp_files() if name.startswith(("examples/", "bench/"))]
    return [
        f"{name} has '{use}', which is not public"
        for name in programs
        for use in private.findall(Path(name).read_text())
    ]


def hidden_uses() -> list[str]:
    """The wrappers and composite layers prove that the public kit is enough: they name nothing of detail, and call none
    of the friend functions that lead there."""
    text = "".join(header.read_text() for header in HEADERS.rglob("*.hpp"))
    friends = set(re.findall(r"^ *friend [^(;]*?\b(\w+)\(", text, re.M))
    hidden = re.compile(rf"\bdetail\b|\bragtag_\w+|\b(?:{'|'.join(sorted(friends))})\(")
    return [
        f"{name} has '{use}', which a user's layer could not"
        for name in BUILT_ON_THE_KIT
        for use in hidden.findall((HEADERS / name).read_text())
    ]


def unportable_uses() -> list[str]:
    """Each public header hides other libraries' macros, and few files name a compiler's or a system's own words."""
    problems = []
    for header in sorted(HEADERS.rglob("*.hpp")):
        name, text = header.relative_to(HEADERS).as_posix(), header.read_text()
        includes = re.findall(r"^#include (.*)", text, re.M)
        is_hidden = "hide_macros" in "".join(includes[:1]) and text.endswith('restore_macros.hpp"\n')
        if re.fullmatch(r"(models/)?\w+\.hpp", name) and not is_hidden:
            problems.append(f"{name} must start with hide_macros.hpp, and end with restore_macros.hpp")
        if not name.startswith(("core/config.hpp", "core/os/", "kernels/cpu/sets/", "kernels/device/")):
            problems += [f"{name} has '{use}', which is not portable" for use in UNPORTABLE.findall(text)]
    return problems


def check_includes(_: Path) -> list[str]:
    level = {folder: number for number, folders in enumerate(LEVELS) for folder in folders}
    problems = private_uses() + hidden_uses() + unportable_uses()
    for header in sorted(HEADERS.glob("*/**/*.hpp")):
        own = header.relative_to(HEADERS).parts[0]
        for target in included_by(header):
            other = target.relative_to(HEADERS).parts[0]
            if other != own and level.get(other, len(LEVELS)) >= level[own]:
                problems.append(f"{header} includes {target}, which is not below it")
    core = reached_from(HEADERS / "ragtag.hpp")
    return problems + [
        f"{header} is part of ragtag.hpp, but is heavy" for header in core if HEAVY.search(header.read_text())
    ]


def check_format(_: Path) -> list[str]:
    return failures([["clang-format-19", "--dry-run", "--Werror", *cpp_files()]])


def check_python(build: Path) -> list[str]:
    ruff, mypy = str(TOOLS / "ruff"), str(TOOLS / "mypy")
    scripts = files("*.py")
    return failures(
        [
            [ruff, "check", "--no-cache", *scripts],
            [ruff, "format", "--no-cache", "--check", *scripts],
            [mypy, f"--cache-dir={build / 'mypy'}", *scripts],
        ]
    )


def package_flags(kind: str) -> list[str]:
    """Their headers count as the system's, whose warnings are not ours."""
    packages = [
        "hdf5-serial",
        "mpi-c",
        "sndfile",
        "libavformat",
        "libavcodec",
        "libavutil",
        "soxr",
        "icu-i18n",
        "icu-uc",
        "sentencepiece",
        "zlib",
        "benchmark",
    ]
    return subprocess.check_output(["pkg-config", kind, *packages], text=True).replace("-I", "-isystem").split()


def check_headers(build: Path) -> list[str]:
    """Compiles each header alone with clang, and under both compilers links two files that include them all."""
    folder = build / "headers"
    folder.mkdir(exist_ok=True)
    headers = sorted(header for header in HEADERS.rglob("*.hpp") if header.name not in FOR_NVCC + MACRO_GUARDS)
    lines = [f"#include <{header.relative_to(HEADERS.parent)}>\n" for header in headers]
    sources = {f"alone{number}.cpp": line for number, line in enumerate(lines)}
    sources |= {"first.cpp": "".join(lines), "second.cpp": "".join(lines) + "int main() {}\n"}
    for name, text in sources.items():
        (folder / name).write_text(text)
    flags = [*STRICT, *package_flags("--cflags"), "-DOMPI_SKIP_MPICXX"]
    both = [str(folder / "first.cpp"), str(folder / "second.cpp"), "-pthread", *package_flags("--libs")]
    commands = [[compiler, *flags, *both, "-o", str(folder / compiler)] for compiler in ("g++", "clang++-19")]

    # A header gets the last of these that it includes anyway as a precompiled one, which saves most of the time.
    names = ["text/tokenizer/utf8.hpp", "text/tokenizer/pattern.hpp", "kernels/cpu/sets/dispatch.hpp"]
    bases = [HEADERS / name for name in (*names, "tensor/tensor.hpp", "netdict/build/call.hpp", "models/loading.hpp")]
    alone = {header: str(folder / f"alone{number}.cpp") for number, header in enumerate(headers)}
    precompile = ["clang++-19", *flags, "-fpch-instantiate-templates", "-x", "c++-header"]
    if problems := failures([*precompile, alone[base], "-o", f"{alone[base]}.pch"] for base in bases):
        return problems
    for header, source in alone.items():
        reached = reached_from(header)
        start = [("-include-pch", f"{alone[base]}.pch") for base in bases if base in reached]
        commands.append(["clang++-19", *flags, *(start[-1] if start else ()), "-fsyntax-only", source])
    return failures(commands)


def check_interface(build: Path) -> list[str]:
    """Each public name has a doc comment, or is shown as code in the user docs."""
    pages = [name for name in files("README.md", "docs/*.md") if Path(name).stem not in ("architecture", "developing")]
    text = "".join(Path(page).read_text() for page in pages)
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))))
    return [
        f"include/ragtag/{each.header}:{each.line}: {each.name} is public: document it, or move it into detail"
        for each in without_comment(public_declarations(build))
        if each.name.split("::")[-1] not in shown
    ]


def joined(sources: list[str], path: Path, apart: bool) -> str:
    """One unit for several files, after all that they include. If `apart`, each has a namespace of its own."""
    includes, bodies = [], []
    for number, name in enumerate(sources):
        source = ROOT / name
        for line, header in re.findall(r'^(#include [<"](.*)[>"].*\n)', source.read_text(), re.M):
            beside = source.parent / header
            includes.append(f'#include "{beside.resolve()}"\n' if beside.is_file() else line)
        body = f'#include "{source}"  // NOLINT(bugprone-suspicious-include)\n'
        bodies.append(f"namespace file{number} {{\n{body}}}\n" if apart else body)
    path.write_text("".join([*dict.fromkeys(includes), *bodies]))
    return str(path)


def check_tidy(build: Path) -> list[str]:
    """Each unit gets the definitions and include paths that the build gives its files."""
    entries = json.loads((build / "compile_commands.json").read_text())
    own_flags = {entry["file"]: shlex.split(entry["command"]) for entry in entries}
    (build / "tidy").mkdir(exist_ok=True)
    tidy = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    common = [*STRICT, *package_flags("--cflags"), "-isystem/usr/include/eigen3", "-Itests/support", "-w"]
    common += ["-Iexamples/transcribe"]
    common += [f'-D{name}=""' for name in UNITY_DEFINITIONS]

    left = [name for name in files("*.cpp") if not re.search(NOT_TIDIED, name)]
    commands = []
    for number, (patterns, apart) in enumerate(TIDY_UNITS + [(name, False) for name in left]):
        sources = [name for name in files(*patterns.split()) if name in left]
        if not sources:
            continue
        left = [name for name in left if name not in sources]
        flags = [flag for name in sources for flag in own_flags.get(str(ROOT / name), []) if flag[:2] in ("-D", "-I")]
        unit = joined(sources, build / "tidy" / f"unit{number}.cpp", apart) if sources[1:] else sources[0]
        element = {"unit": "double", "device": "rt::Omp<float>"}.get(Path(sources[-1]).parts[1])  # one is enough
        flags += [f"-DTEST_ELEMENTS={element}"] if element else []
        commands.append([*tidy, unit, "--", *common, *dict.fromkeys(flags)])
    return failures(commands)


CHECKS: dict[str, Callable[[Path], list[str]]] = {
    "includes": check_includes,
    "format": check_format,
    "python": check_python,
    "headers": check_headers,
    "interface": check_interface,
    "tidy": check_tidy,
}


def main() -> int:
    action, build, *chosen = sys.argv[1:]
    folder = Path(build).resolve()
    os.chdir(ROOT)
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"  # huge pages make clang a tenth faster
    if action == "format":
        subprocess.run(["clang-format-19", "-i", *cpp_files()], check=True)
        return subprocess.call([TOOLS / "ruff", "format", "--no-cache", "--quiet", *files("*.py")])
    failed = False
    for name in chosen or CHECKS:
        problems = CHECKS[name](folder)
        print(*problems, f"{name}: {'FAILED' if problems else 'ok'}", sep="\n", flush=True)
        failed = failed or bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
