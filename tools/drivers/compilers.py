"""Runs link.py on each GPU's compiler, and checks its statistics. tools/compile-shaders calls this.

A drm-shim stands in for the kernel's driver, so Mesa compiles as it would for the real GPU.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple


class Compiler(NamedTuple):
    renderer: str  # Part of its name.
    shim: str
    environment: dict[str, str]
    arm64: bool  # Debian builds the drivers of ARM boards only for ARM.
    unit: str
    # The rest are patterns.
    statistics: str  # Of the message about a compute or fragment shader.
    cost: str
    spills: str


MESA_STATISTICS = r"^MESA_SHADER_(COMPUTE|FRAGMENT) shader:"
COMPILERS = {
    "v3d": Compiler("V3D 4.2", "v3d", {"V3D_DEBUG": "precompile"}, True, "instructions",
                    MESA_STATISTICS, r"(\d+) inst,", r"(\d+):\d+ spills"),
    "mali": Compiler("Mali-G52", "panfrost", {"PAN_GPU_ID": "7212"}, True, "cycles",
                     MESA_STATISTICS, r"([\d.]+) cycles", r"(\d+):\d+ spills"),
    # Adreno's compiler counts stores to private memory, which is where it spills.
    "adreno": Compiler("FD630", "freedreno", {"FD_GPU_ID": "630", "FD_MESA_DEBUG": "shaderdb"},
                       True, "instructions", r"^(CL|FRAG) shader:", r"(\d+) inst,", r"(\d+) stp"),
    "radeonsi": Compiler("radeonsi", "amdgpu", {}, False, "bytes", r"^Shader Stats:.*\((CS|PS),",
                         r"Code Size: (\d+)", r"Spilled [SV]GPRs: (\d+)"),
}


class Result(NamedTuple):
    shader: Path
    problem: str
    cost: float | None = None
    spills: int | None = None


def link_command(compiler: Compiler, drivers: Path) -> list[str]:
    mesa = drivers / ("mesa25_arm64" if compiler.arm64 else "mesa25")
    libraries = mesa / "usr/lib" / ("aarch64-linux-gnu" if compiler.arm64 else "x86_64-linux-gnu")
    settings = [f"{name}={value}" for name, value in {
        "LD_LIBRARY_PATH": libraries,
        "LD_PRELOAD": libraries / f"lib{compiler.shim}_noop_drm_shim.so",
        "__EGL_VENDOR_LIBRARY_DIRS": mesa / "usr/share/glvnd/egl_vendor.d",
        # There are no statistics of a cached shader, nor from a threaded context.
        "MESA_SHADER_CACHE_DISABLE": "true",
        "GALLIUM_THREAD": "0",
        **compiler.environment}.items()]
    python = [*settings, sys.executable]
    if compiler.arm64:
        python = [str(drivers / "qemu/qemu-aarch64-static"), "-L", str(mesa),
                  "-E", ",".join(settings), str(mesa / "usr/bin/python3")]
    return ["env", "-i", *python, "-I", str(Path(__file__).with_name("link.py"))]


def result_of(compiler: Compiler, shader: Path, error: str | None, messages: list[str]) -> Result:
    if error is not None:
        return Result(shader, "failed: " + " ".join((messages or [error])[0].split()))
    line = next((each for each in messages if re.search(compiler.statistics, each)), "")
    cost, counts = re.search(compiler.cost, line), re.findall(compiler.spills, line)
    if not cost or not counts:
        return Result(shader, "no statistics")
    spills = sum(map(int, counts))
    problems = [f"{spills} spills"] if spills else []
    if any("fallback scheduler" in each for each in messages):
        problems.append("last-resort scheduler")
    weight = re.search(r"^// Weighed as (\d+) cycles", shader.read_text(errors="replace"), re.M)
    # A baked shader's loops may be unrolled, and then count as all their steps.
    if compiler.unit == "cycles" and weight and not traits(shader)[0]:
        problems += [f"weighed as only {weight[1]}"] if float(cost[1]) > int(weight[1]) else []
    return Result(shader, ", ".join(problems), round(float(cost[1]), 2), spills)


def compile_all(compiler: Compiler, command: list[str], shaders: list[Path]) -> list[Result]:
    """Uses one process, and another after each shader that ends one."""
    results: list[Result] = []
    while rest := shaders[len(results):]:
        process = subprocess.run([*command, *rest], capture_output=True, text=True, check=False)
        renderer, *answers = [json.loads(line) for line in process.stdout.splitlines()] or [""]
        if compiler.renderer not in renderer:
            sys.exit(f"{compiler.renderer} did not open: {renderer}\n{process.stderr}")
        results += [result_of(compiler, shader, **answer)
                    for shader, answer in zip(rest, answers, strict=False)]
        if len(answers) < len(rest):
            results.append(Result(rest[len(answers)], "failed: the compiler crashed or hung "
                                  f"(status {process.returncode})"))
    return results


def traits(shader: Path) -> tuple[str, str]:
    """Whether its shapes are constants, and its expression if it is elementwise."""
    source = shader.read_text(errors="replace")
    expression = re.search(r"^#define EXPRESSION (.*)", source, re.MULTILINE)
    baked = re.search(r"^const ivec\d \w+_layout\b", source, re.MULTILINE)
    return "baked" if baked else "", expression[1] if expression else ""


def report(compiler: Compiler, results: list[Result], top: int) -> None:
    faulty = [result for result in results if result.problem]
    print(f"== {compiler.renderer}: {len(results)} shaders, {len(faulty)} with a problem")
    print(f"{compiler.unit:>12}  shader")
    for result in results[:top] + [each for each in results[top:] if each.problem]:
        notes = [*traits(result.shader), result.problem and f"PROBLEM: {result.problem}"]
        cost = "-" if result.cost is None else f"{result.cost:g}"
        print(f"{cost:>12}", result.shader.name, *filter(None, notes), sep="  ", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="compile-shaders")
    for name in ("drivers", "vertex", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--compilers", type=str.split, default=[])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--top", type=int, default=15)
    parser.add_argument("--tsv", type=argparse.FileType("w"), default=os.devnull)
    options = parser.parse_args()
    shaders = sorted([*options.folder.glob("*.comp"), *options.folder.glob("*.frag")])
    if not shaders:
        sys.exit(f"there is no .comp or .frag file in {options.folder}")
    if unknown := set(options.compilers) - set(COMPILERS):
        sys.exit(f"no compiler is called {min(unknown)}; there are: {' '.join(COMPILERS)}")

    table = csv.writer(options.tsv, delimiter="\t", lineterminator="\n")
    table.writerow("compiler shader cost unit spills problem baked expression".split())
    jobs, status = max(options.jobs, 1), 0
    for name in options.compilers or COMPILERS:
        compiler = COMPILERS[name]
        command = [*link_command(compiler, options.drivers), str(options.vertex)]
        with ThreadPoolExecutor(jobs) as pool:
            parts = pool.map(partial(compile_all, compiler, command),
                             [shaders[first::jobs] for first in range(jobs)])
        results = sorted((result for part in parts for result in part),
                         key=lambda result: (-(result.cost or 0), result.shader))
        report(compiler, results, options.top)
        table.writerows([name, each.shader.name, each.cost, compiler.unit, each.spills,
                         each.problem, *traits(each.shader)] for each in results)
        options.tsv.flush()
        status |= any(result.problem for result in results)
    return status


if __name__ == "__main__":
    sys.exit(main())
