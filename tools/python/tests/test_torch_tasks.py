"""Answers to tasks in KernelBench's format."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("own_folder")
pytest.importorskip("torch")

TASK = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, width, groups):
        super().__init__()
        self.linear, self.norm = nn.Linear(width, width), nn.GroupNorm(groups, width)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x):
        return self.dropout(self.norm(self.linear(x.relu())))

batch_size = 2**20
width, groups = 4096 + 8, 4

def get_inputs():
    return [torch.rand(batch_size, width)]

def get_init_inputs():
    return [width, groups]
"""
RIGHT = TASK.replace("class Model", "class ModelNew")
ANSWERS = {
    "right": (RIGHT, "passed"),
    "no_relu": (RIGHT.replace("x.relu()", "x"), "failed"),
    "no_scale": (RIGHT.replace("GroupNorm(groups, width", "GroupNorm(groups, width, 1e-5, False"),
                 "failed"),
    "half": (RIGHT.replace("x.relu()", "x.relu().half().float()"), "failed"),
    "exits": ("raise SystemExit(0)", "failed"),
    "no_class": ("", "failed"),
    "patches": (RIGHT + "nn.GroupNorm.forward = lambda self, x: x", "failed"),
    "one_size": (RIGHT.replace("return self.d", "assert len(x) == 2**20; return self.d"),
                 "unproven")}


def tasks(*arguments):
    return subprocess.run([sys.executable, "-m", "lockstep.tasks", "--max-elements=100000",
                           *arguments], capture_output=True, text=True)


def test_each_answer_gets_its_verdict():
    Path("task.py").write_text(TASK)
    Path("answers").mkdir()
    for name, (text, _) in ANSWERS.items():
        Path("answers", f"{name}.py").write_text(text)
    assert tasks("task.py", "answers", "--json", "report.json").returncode == 1
    found = {Path(each["answer"]).stem: each
             for each in json.loads(Path("report.json").read_text())["answers"]}
    assert {name: each["status"] for name, each in found.items()} == {
        name: status for name, (_, status) in ANSWERS.items()}
    assert "batch_size: 1048576 to 2" in found["right"]["notes"][0]


def test_a_task_without_an_answer_is_no_pass():
    for file, text in (("tasks/1_a.py", TASK), ("tasks/12_b.py", TASK),
                       ("answers/level_1_problem_1_sample_0_kernel.py", RIGHT)):
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(text, "utf-8-sig", newline="\r\n")
    run = tasks("tasks", "answers")
    assert (run.returncode, run.stdout.splitlines()[-1]) == (4, "1 passed, 1 unproven")


def test_bad_input_is_refused_and_no_file_is_lost():
    Path("task.py").write_text("def get_inputs(:")
    Path("answer.py").write_text(RIGHT)
    run = tasks("task.py", "answer.py", "--json", "answer.py")
    assert (run.returncode, Path("answer.py").read_text()) == (2, RIGHT)
    run = tasks("task.py", "answer.py")
    assert run.returncode == 2 and "SyntaxError" in run.stdout
