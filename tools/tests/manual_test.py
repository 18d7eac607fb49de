"""The manual's links lead somewhere, and its README and tutorials work as they are written.

A page is one shell session in the root of a fresh checkout. Its code blocks are taken in order:

- `sh` must succeed.
- `console` has commands after `$ `, each with its output. A command must succeed, unless it ends
  in `# exit status N`. In the output, a number matches any number, and `...` matches anything.
- `python` is saved under the name in its first line, as in `# kernel.py`, or else it is run.
- `diff` is applied.
"""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FILES = [
    name
    for name in subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    ).splitlines()
    if (ROOT / name).exists()
]
PAGES = [name for name in FILES if name.endswith(".md")]
SESSIONS = ["README.md", "docs/verdicts.md", *(name for name in PAGES if "/tutorials/" in name)]
FOLDERS = {name.split("/")[0] for name in FILES if "/" in name}

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = r"-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`.*?`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_exist(page):
    assert list(broken_links(ROOT / page)) == []
    paths = re.findall(r"`((\w+)/[\w./-]*)[` ]", prose(ROOT / page))
    assert [path for path, top in paths if top in FOLDERS and not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page != "README.md" and f"]({page}" not in readme] == []


def test_the_code_names_only_pages_that_exist():
    named = subprocess.check_output(
        ["git", "grep", "-ohE", r"docs/[a-z/-]+\.md"], cwd=ROOT, text=True
    )
    assert set(named.split()) - set(PAGES) == set()


@dataclass
class Command:
    text: str
    status: int = 0
    output: str = "..."


def commands_of(language, text):
    if language == "sh":
        # CI runs the README's test command beside this test.
        return [Command(line) for line in text.splitlines() if line.split()[0] != "tools/test"]
    if language == "console":
        runs = (run.partition("\n") for run in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:])
        return [
            Command(line, int(line.partition("# exit status ")[2] or 0), output)
            for line, _, output in runs
        ]
    if language == "cpp":
        assert text == (ROOT / "examples/first_use.cpp").read_text(), "try-package runs only that"
        return []
    named = re.match(r"# (\w+\.py)\n", text)
    reader = {"python": f"cat >{named[1]}" if named else "python", "diff": "patch -p1"}[language]
    return [Command(f"printf %s {shlex.quote(text)} | {reader}")]


def fits(shown, printed):
    def line_pattern(line):
        if line.strip() == "...":
            return r"(?:.*\n)*?"
        parts = (map(re.escape, re.split(NUMBER, part)) for part in line.split("..."))
        return ".*".join(map(NUMBER.join, parts)) + r" *\n"

    pattern = "".join(map(line_pattern, shown.splitlines()))
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in printed.splitlines())) is not None


def follow(page, folder, logs):
    commands = [each for block in BLOCK.findall(page) for each in commands_of(*block)]
    assert commands
    script = "".join(
        f"{{ {command.text}\n}} >{logs}/{index} 2>&1; echo $?\n"
        for index, command in enumerate(commands)
    )
    statuses = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env={**os.environ, "LIBGL_ALWAYS_SOFTWARE": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ).stdout.split()
    for index, (command, status) in enumerate(zip(commands, statuses, strict=True)):
        printed = (logs / str(index)).read_text()
        story = f"$ {command.text}\n{printed}"
        assert int(status) == command.status, story
        assert fits(command.output, printed), story


@pytest.fixture(scope="module")
def checkout():
    # At a fixed path, ccache serves the next run.
    folder = ROOT / "build/manual"
    shutil.rmtree(folder, ignore_errors=True)
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    subprocess.run([folder / "tools/run", "--version"], check=True)
    return folder


@pytest.mark.parametrize("page", SESSIONS)
def test_the_page_works_as_written(page, checkout, tmp_path):
    follow((ROOT / page).read_text(), checkout, tmp_path)


@pytest.mark.parametrize(
    "block",
    [
        "sh\nfalse\ntrue\n",
        "console\n$ true # exit status 1\n",
        "console\n$ echo 3 passed\n3 failed\n",
        "console\n$ echo one; echo two\none\n",
        "console\n$ echo one; echo two\n...\ntwo\n...\none\n",
        "python\nraise SystemExit(1)\n",
    ],
)
def test_a_wrong_page_fails(block, tmp_path):
    with pytest.raises(AssertionError):
        follow(f"```{block}```\n", tmp_path, tmp_path)


def test_a_wrong_link_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n[right](#a-title) [wrong](#other) [gone](gone.md)\n")
    assert list(broken_links(page)) == ["#other", "gone.md"]
