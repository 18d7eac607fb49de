"""lockstep-lab, against ssh servers that the test starts on loopback. BUILD names the build."""

import glob
import json
import os
import pathlib
import platform
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

ROOT = pathlib.Path(__file__).parents[2]
CAMPAIGN = ["--seed", "3", "--cases", "240", "--ops", "relu,add", "--jobs", "1"]
FAULTY = ["--engines", f"exec:{sys.executable} tools/tests/faulty_adapter.py wrong"]


class Host:
    """Dropbear, which takes its user's home folder from a passwd file of the test's."""

    def __init__(self, home, key):
        self.home = home
        (home / ".ssh").mkdir(parents=True, mode=0o700)
        shutil.copy(f"{key}.pub", home / ".ssh/authorized_keys")
        (home / "passwd").write_text(f"tester:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n")
        (home / "group").write_text(f"tester:x:{os.getgid()}:\n")
        run("dropbearkey", "-t", "ed25519", "-f", home / "key")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.line = (f"-F none -i {key} -o UserKnownHostsFile=/dev/null -o LogLevel=error "
                     f"-o StrictHostKeyChecking=no -p {self.port} tester@127.0.0.1\n")
        self.start()

    def start(self):
        self.server = subprocess.Popen(
            ["/usr/sbin/dropbear", "-F", "-E", "-s", "-r", self.home / "key", "-P",
             self.home / "pid", "-p", f"127.0.0.1:{self.port}"], stderr=subprocess.DEVNULL,
            env={"LD_PRELOAD": "libnss_wrapper.so",
                 "NSS_WRAPPER_PASSWD": self.home / "passwd",
                 "NSS_WRAPPER_GROUP": self.home / "group"})
        wait_until((self.home / "pid").exists)

    def kill(self):
        """As a power cut would, this also ends the connections and what they have started."""
        subprocess.run(["pkill", "-KILL", "-f", f"{self.home}/"], check=False)
        self.server.wait()
        (self.home / "pid").unlink(missing_ok=True)


def run(*command):
    subprocess.run(command, check=True, capture_output=True)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def report(path):
    return json.loads(pathlib.Path(path).read_text())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The programs' folder, with an archive like a release's beside the folder above it."""
    folder = tmp_path_factory.mktemp("release")
    run("cmake", "--install", os.environ["BUILD"], "--component", "command", "--prefix",
        folder / "lockstep-any")
    programs = folder / "lockstep-any/bin"
    version = subprocess.check_output([programs / "lockstep", "--version"], text=True)
    run("tar", "-czf", folder / f"{version.strip().replace(' ', '-')}-{platform.machine()}.tar.gz",
        "-C", folder, "lockstep-any")
    return programs


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "id")
    started = [Host(tmp_path / f"host{number}", tmp_path / "id") for number in range(3)]
    text = "# The lab\n\n" + "".join(host.line for host in started).rstrip()
    pathlib.Path("hosts").write_text(text, encoding="utf-8-sig", newline="\r\n")
    yield started
    for host in started:
        host.kill()


@pytest.fixture
def lab(installed):
    def start(*words):
        return subprocess.Popen(
            [installed / "lockstep-lab", "--archives", installed.parents[1], "--shard-cases", "20",
             *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            start_new_session=True)
    return start


def finish(process):
    output = process.communicate(timeout=600)[0]
    print(output)
    return process.returncode, output


def outcomes():
    return sorted(device["outcome"] for device in report("lab/report.json")["devices"])


def shards_done():
    return len(glob.glob("lab/reports/*.json"))


def test_a_campaign_survives_a_host_and_reports_a_fault_once(installed, hosts, lab):
    shutil.copytree(ROOT / "tools/adapters/numpy", "tools/adapters/numpy")
    os.mkdir("tools/tests")
    shutil.copy(ROOT / "tools/tests/faulty_adapter.py", "tools/tests")
    process = lab("--send", "tools/adapters", "hosts", "spread", *CAMPAIGN, *FAULTY)
    wait_until(lambda: shards_done() >= 4)
    hosts[1].kill()
    status, output = finish(process)
    assert status == 1
    assert "did not finish on 127.0.0.1-" in output

    subprocess.run([installed / "lockstep", "fuzz", *CAMPAIGN, *FAULTY, "--json", "one.json"])
    spread, whole = report("lab/report.json"), report("one.json")
    for key in ("cases", "passed", "failed"):
        assert spread["summary"][key] == whole["summary"][key]
    assert spread["coverage"] == whole["coverage"]
    [finding] = spread["failures"]
    assert finding["file"].startswith("lab/findings/127.0.0.1-")
    assert finding["count"] == whole["failures"][0]["count"]
    replay = finding["replay"].replace("lockstep", str(installed / "lockstep"), 1)
    assert subprocess.run(replay, shell=True).returncode == 1


def test_missing_shards_are_no_pass_and_the_same_command_resumes(hosts, lab):
    words = ["hosts", "spread", "--cases", "400", "--engines", "cpu"]
    process = lab(*words)
    wait_until(lambda: shards_done() >= 2)
    os.killpg(process.pid, signal.SIGINT)
    assert finish(process)[0] == 4
    first = pathlib.Path(glob.glob("lab/reports/*.json")[0])
    written = first.stat().st_mtime_ns

    for host in hosts:
        host.kill()
    status, output = finish(lab(*words))
    assert status == 2
    assert "of the 20 shards are there" in output

    hosts[2].start()
    assert finish(lab(*words))[0] == 0
    assert report("lab/report.json")["summary"]["cases"] == 400
    assert first.stat().st_mtime_ns == written
    assert "results of another command" in finish(lab(*words, "--ops", "add"))[1]


def test_each_shows_the_devices_side_by_side(hosts, lab):
    shutil.copy(ROOT / "examples/colours.onnx", "it's a model.onnx")
    hosts[0].kill()
    words = ["hosts", "each", "check", "it's a model.onnx", "--engines", "cpu"]
    assert finish(lab(*words))[0] == 2
    assert outcomes() == ["failed", "passed", "passed"]

    # The other hosts' reports neither stand for this one, nor vanish with their lines.
    pathlib.Path("hosts").write_text(hosts[1].line + hosts[0].line)
    assert finish(lab(*words))[0] == 2
    hosts[0].start()
    assert finish(lab(*words))[0] == 0
    assert outcomes() == ["passed"] * 3
    assert "Worst error of each op on cpu" in pathlib.Path("lab/index.html").read_text()


@pytest.mark.parametrize("words, cause", [
    ("hosts spread --seconds 5", "spread takes --cases"),
    ("hosts spread", "needs --cases"),
    ("hosts each check ../x --json r.json", "takes no --json"),
    ("hosts each check /dev/null", "under the current folder"),
    ("--out . hosts each check", "not an empty folder"),
    ("/dev/null each check", "names no host"),
])
def test_bad_usage_is_refused(tmp_path, monkeypatch, lab, words, cause):
    monkeypatch.chdir(tmp_path)
    pathlib.Path("hosts").write_text("-F none -p 1 127.0.0.1\n")
    status, output = finish(lab(*words.split()))
    assert status == 2
    assert cause in output
