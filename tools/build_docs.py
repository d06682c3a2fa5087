"""`./run docs`: gathers the pages and the headers' comments in BUILD/site-source, and has MkDocs build BUILD/site."""

import functools
import itertools
import re
import shutil
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from public_names import ROOT, Declaration, public_declarations, without_comment

HEADERS = ROOT / "include" / "ragtag"
SETTINGS = ROOT / "tools" / "docs"
LANGUAGES = {".cpp": "cpp", ".hpp": "cpp", ".cu": "cuda", ".py": "python", ".sh": "sh", ".yml": "yaml"}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def source_page(target: Path) -> str:
    """What a link into the repository shows: a file's text, or a folder's list of files."""
    if target.is_dir():
        body = "\n".join(f"- `{entry.name}`" for entry in sorted(target.iterdir()))
    else:
        body = f"````{LANGUAGES.get(target.suffix, 'text')}\n{target.read_text()}````"
    return f"---\nsearch:\n  exclude: true\n---\n\n# {target.relative_to(ROOT)}\n\n{body}\n"


def copy_page(page: Path, pages: Path) -> None:
    """Adapts GitHub's Markdown. A link to something that does not exist stays as it is, for MkDocs to refuse."""

    def link_to_source(link: re.Match[str]) -> str:
        target = (page.parent / link[1]).resolve()
        if target.suffix == ".md" or not target.exists():
            return link[0]
        if target.suffix == ".svg":
            write(pages / target.relative_to(ROOT), target.read_text())
            return link[0]
        write(pages / f"{target.relative_to(ROOT)}.md", source_page(target))
        return f"]({link[1].rstrip('/')}.md)"

    text = re.sub(r"\]\(([\w./-]+)\)", link_to_source, page.read_text())
    text = re.sub(r"`[^`\n]+`", lambda code: code[0].replace("\\|", "|"), text)  # only GitHub needs this escape
    text = text.replace("```output", '```text title="Output"')
    write(pages / page.relative_to(ROOT), text)


def code_block(declarations: list[Declaration]) -> str:
    lines = "\n\n".join(each.code for each in declarations).splitlines()
    wrapped = [textwrap.fill(line, 92, subsequent_indent="    ", break_long_words=False) for line in lines]
    return "```cpp\n" + "\n".join(wrapped) + "\n```"


def members_table(members: list[Declaration]) -> str:
    def row(member: Declaration) -> str:
        return f"| `{' '.join(member.code.split())}` | {' '.join(member.comment.split())} |"

    return "\n".join(["| Member | Meaning |", "| --- | --- |", *map(row, members)]) if members else ""


@functools.cache
def included_by(header: str) -> set[str]:
    """The header itself, and all that it includes directly or not."""
    direct = re.findall(r'#include "ragtag/(.*)"', (HEADERS / header).read_text())
    return {header}.union(*map(included_by, direct))


def include_note(header: str) -> str:
    """Names the smallest public header that has this one, unless ragtag.hpp does."""
    if header in included_by("ragtag.hpp"):
        return ""
    tops = [str(top.relative_to(HEADERS)) for top in sorted([*HEADERS.glob("*.hpp"), *HEADERS.glob("models/*.hpp")])]
    public = [top for top in tops if header in included_by(top)]
    return f"Include `<ragtag/{min(public, key=lambda top: len(included_by(top)))}>`."


def reference_page(title: str, declarations: list[Declaration]) -> str:
    """A section for each name. An overload without a comment shares that of the one before it."""
    by_name = defaultdict(list)
    for each in declarations:
        by_name[each.name].append(each)
    parts = [f"# {title}"]
    for name, overloads in sorted(by_name.items(), key=lambda entry: entry[0].lower()):
        parts.append(f"## `{name}`")
        comments_so_far = itertools.accumulate(bool(each.comment) for each in overloads)
        for _, numbered in itertools.groupby(zip(comments_so_far, overloads, strict=True), key=lambda pair: pair[0]):
            group = [each for _, each in numbered]
            parts += [code_block(group), group[0].comment, members_table(group[0].members)]
        parts.append(include_note(overloads[0].header))
    return "\n\n".join(filter(None, parts)) + "\n"


def family_of(header: str) -> str:
    """The headers of one folder share a page, and so do those of one family of ops."""
    parts = header.split("/")
    if len(parts) == 1 or parts[0] == "kernels":
        return "devices and other libraries"
    return "/".join(parts[:2]) if parts[0] == "ops" else parts[0]


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    source = build / "site-source"
    pages = source / "pages"
    shutil.rmtree(source, ignore_errors=True)
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        copy_page(page, pages)
    shutil.copy(SETTINGS / "style.css", pages)

    declarations = public_declarations(build)
    settings = (SETTINGS / "mkdocs.yml").read_text()
    for family in sorted({family_of(each.header) for each in declarations}):
        name = f"api/{re.sub('[/ ]', '-', family)}.md"
        write(pages / name, reference_page(family, [each for each in declarations if family_of(each.header) == family]))
        settings += f"      - {family}: {name}\n"
    write(source / "mkdocs.yml", settings)

    for each in without_comment(declarations):
        print(f"include/ragtag/{each.header}:{each.line}: {each.name} has no doc comment")
    site = build / "site"
    mkdocs = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", str(site)]
    status = subprocess.call(mkdocs, cwd=source)
    if status == 0:
        print(f"The search needs a server: python3 -m http.server --bind 127.0.0.1 --directory {site}")
    return status


if __name__ == "__main__":
    sys.exit(main())
