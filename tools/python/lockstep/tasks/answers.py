"""One answer, held to its task."""

import copy
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from .. import _native
from ..arrays import is_torch
from ..checks import assert_kernel, assert_op
from ..fused import REDRAWN
from ..modules import Parameters
from ..outcomes import Unproven
from ..trees import leaves_of, mapped
from .sizes import Source, fitting_sizes


@dataclass(frozen=True)
class Settings:
    seed: int
    max_elements: int
    device: str | None
    dtype: str | None
    keywords: dict[str, Any]


@dataclass
class Outcome:
    """`status` is "passed", "failed", "unproven", or "error" if the task itself is at fault."""

    task: str
    answer: str | None
    status: str = "passed"
    message: str = ""
    notes: list[str] = field(default_factory=list)
    grade: str | None = None
    sensitivity: float | None = None


def _text_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _is_structured(x: Any) -> bool:
    """Whether it is triangular or symmetric, which an answer may rely on."""
    if x.ndim < 2 or min(x.shape[-2:]) < 3 or not x.is_floating_point():
        return False
    return any(torch.equal(x, form) for form in (x.triu(), x.tril(), x.mT))


class AnswerCheck:
    """It runs the answer's code, so it belongs in a process of its own."""

    def __init__(self, task: Path, answer: Path, settings: Settings) -> None:
        self.task_file, self.answer_file, self.settings = task, answer, settings
        self.outcome = Outcome(str(task), str(answer))

    def run(self) -> Outcome:
        for stage, status, words in ((self._load_task, "error", "the task cannot run: "),
                                     (self._load_answer, "failed", "it cannot be built: ")):
            try:
                stage()
            except MemoryError as error:
                return self._ended("unproven", f"{error}. Raise --max-elements")
            except Exception as error:
                return self._ended(status, words + _text_of(error))
        try:
            self._check()
        except Unproven as doubt:
            return self._ended("unproven", str(doubt))
        except AssertionError as fault:
            excuse = self._excuse_for(str(fault))
            # The advice on keywords and calls is for callers of assert_kernel.
            text = re.sub(r"(\. |\n)[Ii]f (that is meant|the kernel|it cannot run).*|\nnext: .*",
                          "", str(fault))
            return self._ended("unproven" if excuse else "failed", text + excuse)
        except _native.Error as error:
            return self._ended("unproven", str(error))
        return self.outcome

    def _ended(self, status: str, message: str) -> Outcome:
        self.outcome.status, self.outcome.message = status, message
        return self.outcome

    def _placed(self, x: Any) -> Any:
        is_module = isinstance(x, torch.nn.Module)
        if self.settings.dtype and (is_module or (is_torch(x) and x.is_floating_point())):
            x = x.to(getattr(torch, self.settings.dtype))
        return x.to(self.device) if is_module or is_torch(x) else x

    def _built(self, model_class: Any) -> Any:
        """From the same seed, both sides start with the same parameters."""
        torch.manual_seed(self.settings.seed)
        arguments = self.task.get_init_inputs()
        torch.manual_seed(self.settings.seed)
        return self._placed(model_class(*arguments))

    def _inputs(self, offset: int = 1) -> Sequence[Any]:
        torch.manual_seed(self.settings.seed + offset)
        return list(mapped(self._placed, self.task.get_inputs()))

    def _own_results(self) -> Any:
        with torch.no_grad():
            return copy.deepcopy(self.model)(*self._inputs())

    def _load_task(self) -> None:
        self.device = self.settings.device or ("cuda" if torch.cuda.is_available() else "cpu")
        sys.path.insert(0, str(self.task_file.parent))
        self.source = Source(self.task_file)
        self.sizes = fitting_sizes(self.source, self.settings.max_elements)
        if self.sizes:
            self.outcome.notes.append(
                "smaller sizes: " + "; ".join(self.source.changes(self.sizes)))
        self.task = self.source.load(self.sizes)
        self.model = self._built(self.task.Model)
        self._inputs()
        generator = torch if self.device == "cpu" else torch.get_device_module(self.device)
        state = generator.get_rng_state()
        self.first_results = self._own_results()
        if not torch.equal(state, generator.get_rng_state()):
            self.outcome.notes.append("eval() mode, since the task is random in training mode")
            self.model.eval()
            self.first_results = self._own_results()

    def _load_answer(self) -> None:
        sys.path.insert(0, str(self.answer_file.parent))
        self.answer = self._built(Source(self.answer_file).load(self.sizes, self.source).ModelNew)
        if not self.model.training:
            self.answer.eval()

    def _check(self) -> None:
        keywords = self.settings.keywords
        if not all(map(torch.equal, leaves_of(self.first_results), leaves_of(self._own_results()))):
            try:
                assert_op(self.model, *self._inputs(), got=self.first_results, allow_unproven=True)
            except AssertionError:
                raise AssertionError("loading it has changed what the task computes") from None

        inputs = self._inputs()
        kept = [i for i, x in enumerate(filter(is_torch, leaves_of(inputs))) if _is_structured(x)]
        if kept:
            self.outcome.notes.append(f"operands {kept} are triangular or symmetric, and stay so")
        passed = assert_kernel(self.model, self.answer, *inputs, keep=kept, **keywords)
        if kept:
            assert_kernel(self.model, self.answer, *self._inputs(2), keep=kept, **keywords)

        with torch.no_grad():
            got, wanted = ([x.dtype for x in leaves_of(each) if is_torch(x)]
                           for each in (self.answer(*self._inputs()), self.first_results))
        if got != wanted:
            raise AssertionError(f"its results are {got}, where the task's are {wanted}")

        fixed = Parameters(self.model, self.answer, True).unpaired
        blank = [name for name, x in fixed.items() if x.numel() > 1 and x.min() == x.max()]
        if keywords["parameters"] and blank:
            raise Unproven(f"{blank[0]} starts as a constant, and the answer lacks it, so leaving "
                           "it out would not show. Add it, or pass --keep-parameters")
        self.outcome.grade, self.outcome.sensitivity = passed.grade, passed.sensitivity

    def _excuse_for(self, fault: str) -> str:
        """What lockstep has changed, and a right answer may rely on."""
        refusals = ("AssertionError", "ValueError", "RuntimeError")
        if self.sizes and any(f"is wrong: it raised {name}" in fault for name in refusals):
            return "\nit may take only the task's own sizes. Raise --max-elements"
        if REDRAWN in fault and Parameters(self.model, self.answer, True).may_have_copies:
            return "\nthe answer may hold copies of them. If it does, pass --keep-parameters"
        return ""
