"""Checks answers to tasks in KernelBench's file format.

A task has `class Model`, `get_inputs()` and `get_init_inputs()`; an answer has `class ModelNew`.
In two folders, an answer has its task's file name, or the task's number after "problem_".
"""

import argparse
import collections
import dataclasses
import importlib.util
import json
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..declaration import FORMATS, NARROW
from ..failures import replace_file
from ..worker import Died, Worker

if TYPE_CHECKING:
    from .answers import Outcome

STATUSES = ("passed", "failed", "unproven", "error")
EPILOG = """examples:
  python -m lockstep.tasks task.py answer.py
  python -m lockstep.tasks level1/ answers/ --precision tf32 --json report.json

exit status:
  0  every answer passed
  1  an answer is wrong
  2  bad usage, or a task that cannot be run
  3  PyTorch is not installed
  4  no answer is wrong, but one could not be checked"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m lockstep.tasks", description=__doc__, epilog=EPILOG,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("task", type=Path, help="a task's file, or a folder of them")
    add("answer", type=Path, help="an answer's file, or a folder of them")
    add("--json", type=Path, metavar="FILE", help="also write the report as JSON")
    add("--max-elements", type=int, default=1 << 23, metavar="N",
        help="run a task at smaller sizes if its tensors have more elements (default: 2^23)")
    add("--device", metavar="NAME", help="as PyTorch names it (default: cuda if there is one)")
    add("--dtype", choices=("float32", *NARROW),
        help="convert the models and their inputs to this type (default: the task's own)")
    add("--precision", choices=FORMATS,
        help="the format that the answer may round values to (default: that of its tensors)")
    add("--accumulator", choices=("float32", *NARROW), default="float32",
        help="the format that the answer may add in (default: float32)")
    add("--keep-parameters", action="store_true",
        help="keep the model's initial parameters, and do not draw random ones")
    add("--allow-unproven", action="store_true", help="exit with 0 in place of 4")
    add("--seed", type=int, default=0, metavar="N", help="for random values (default: 0)")
    add("--timeout", type=float, default=600, metavar="SECONDS",
        help="the time allowed for each answer (default: 600)")
    return parser


def _is_answer_to(task: Path, answer: Path) -> bool:
    """Both paths start from their folders."""
    number = re.search(r"(?:level_(\d+)_)?problem_(\d+)(?!\d)", answer.name)
    if not number or answer == task:
        return answer == task
    level = re.fullmatch(r"level_?(\d+)", task.parent.name)
    return task.name.startswith(f"{int(number[2])}_") and (not level
                                                           or number[1] in (None, level[1]))


def _pairs(tasks: Path, answers: Path) -> Iterator[tuple[Path, Path | None]]:
    def files_in(folder: Path) -> list[Path]:
        return sorted(file for file in folder.rglob("*.py") if not file.name.startswith(("_", ".")))

    if not answers.is_dir():
        yield tasks, answers
    elif not tasks.is_dir():
        yield from ((tasks, answer) for answer in files_in(answers) if not answer.samefile(tasks))
    else:
        offered = files_in(answers)
        for task in files_in(tasks):
            place = task.relative_to(tasks)
            own = [file for file in offered if _is_answer_to(place, file.relative_to(answers))]
            yield from ((task, answer) for answer in own or [None])  # type: ignore[list-item]


def _may_replace(file: Path) -> bool:
    if not file.is_file() or file.stat().st_size == 0:
        return not file.is_dir()
    try:
        return bool(json.loads(file.read_bytes())["lockstep_result"] == "tasks")
    except (ValueError, LookupError, TypeError):
        return False


def _outcome_of(task: Path, answer: Path | None, given: Any) -> "Outcome":
    from .answers import AnswerCheck, Outcome, Settings

    if answer is None:
        return Outcome(str(task), None, "unproven", "it has no answer")
    settings = Settings(given.seed, given.max_elements, given.device, given.dtype, {
        "precision": given.precision, "accumulator": given.accumulator,
        "parameters": not given.keep_parameters})
    worker = Worker(AnswerCheck(task, answer, settings).run)
    try:
        outcome: Outcome = worker(given.timeout)
    except Died as death:
        return Outcome(str(task), str(answer), "failed", str(death))
    except Exception as error:
        return Outcome(str(task), str(answer), "error", f"{type(error).__name__}: {error}")
    finally:
        worker.stop()
    return outcome


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    for path in (given.task, given.answer):
        if not path.exists():
            parser.error(f"{path} does not exist")
    if given.task.is_dir() and not given.answer.is_dir():
        parser.error("a folder of tasks needs a folder of answers")
    if not (given.max_elements > 0 and given.timeout > 0):
        parser.error("--max-elements and --timeout must be above 0")
    if given.json and not _may_replace(given.json):
        parser.error(f"{given.json} is not a report of this command, and would be replaced")
    if not importlib.util.find_spec("torch"):
        parser.exit(3, "lockstep: tasks need PyTorch; `pip install torch` installs it\n")
    if not (pairs := list(_pairs(given.task, given.answer))):
        parser.error(f"{given.task if given.task.is_dir() else given.answer} has no Python file")

    outcomes = []
    for task, answer in pairs:
        outcomes.append(outcome := _outcome_of(task, answer, given))
        print(f"{outcome.status:9} {task if outcome.status == 'error' else answer or task}")
        for text in filter(None, (outcome.message, *outcome.notes)):
            print(textwrap.indent(text, " " * 10), flush=True)
    counts = collections.Counter(outcome.status for outcome in outcomes)
    print(", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status]))
    if given.json:
        report = {"lockstep_result": "tasks", "summary": {key: counts[key] for key in STATUSES},
                  "answers": [dataclasses.asdict(outcome) for outcome in outcomes]}
        replace_file(given.json, json.dumps(report, indent=2).encode() + b"\n")
    if counts["error"] or counts["failed"]:
        return 2 if counts["error"] else 1
    return 4 if counts["unproven"] and not given.allow_unproven else 0


if __name__ == "__main__":
    sys.exit(main())
