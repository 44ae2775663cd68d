#!/usr/bin/env python3
"""Gives a real model six small tasks in a real repository, through Ollama, and reports what it did.

It starts an Ollama of its own, so `ollama` must be on PATH. The repository is shortuuid 1.0.13, which pip
fetches. helve runs with an empty home folder. The defaults of the limits suit a 3B model on one core.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

MODEL = "under-test"
PACKAGE = "shortuuid==1.0.13"
TESTS = "python3 -m unittest -q"
ALLOWED = ["Edit", "Write", "Bash(python3 -m unittest *)", "Bash(python3 example.py)"]


@dataclass
class Task:
    name: str
    prompt: str
    # Is given the project and the final answer.
    is_done: Callable[[Path, str], bool]
    # A file, some text in it, and what replaces that text before the task starts.
    breakage: tuple[str, str, str] | None = None


def shell(project: Path, command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, cwd=project, capture_output=True, text=True, timeout=60)


def has_new_description(project: Path, _: str) -> bool:
    changed = shell(project, "git diff --numstat").stdout.split()
    return changed == ["1", "1", "shortuuid/cli.py"] and '"Short ids"' in (project / changed[2]).read_text()


def example_prints_an_id(project: Path, _: str) -> bool:
    return len(shell(project, "python3 example.py").stdout.strip()) == 22


def passes_untouched_tests(project: Path, _: str) -> bool:
    return shell(project, TESTS).returncode == 0 and "test_" not in shell(project, "git diff --stat").stdout


TASKS = [
    Task("Read a file", "What version does pyproject.toml state?", lambda _, answer: "1.0.13" in answer),
    Task("Find a function", "Which file defines int_to_string?", lambda _, answer: "main.py" in answer),
    Task("Run the tests", f"Run `{TESTS}` and tell me how many tests ran.", lambda _, it: "19" in it),
    Task(
        "Change a line",
        'In shortuuid/cli.py, change the description "Generate, encode and decode shortuuids" '
        'to "Short ids".',
        has_new_description,
    ),
    Task(
        "Write a file",
        "Create example.py, which prints the result of shortuuid.uuid().",
        example_prints_an_id,
    ),
    Task(
        "Make a failing test pass",
        f"`{TESTS}` fails because of a bug in shortuuid/cli.py. Fix the bug.",
        passes_untouched_tests,
        ("shortuuid/cli.py", "print(uuid())", "print(uuid)"),
    ),
]


@contextmanager
def ollama(folder: Path, options: argparse.Namespace) -> Iterator[str]:
    """Yields the address of a new Ollama that has the model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"HOME": str(folder), "PATH": os.environ["PATH"], "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_FLASH_ATTENTION"] = "0"
    modelfile = folder / "Modelfile"
    threads = f"PARAMETER num_thread {options.threads}\n" if options.threads else ""
    modelfile.write_text(f"FROM {options.gguf.resolve()}\n{options.modelfile.read_text()}{threads}")
    with (folder / "ollama.log").open("w") as log:
        server = subprocess.Popen(
            ["ollama", "serve"], env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while subprocess.run(["ollama", "list"], env=env, capture_output=True).returncode:
            if server.poll() is not None:
                sys.exit((folder / "ollama.log").read_text())
            time.sleep(0.5)
        subprocess.run(["ollama", "create", MODEL, "-f", modelfile], env=env, capture_output=True, check=True)
        yield f"http://{host}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def fetch_repository(folder: Path) -> Path:
    download = [
        "download",
        "--quiet",
        "--no-deps",
        "--no-binary",
        "shortuuid",
        "--dest",
        str(folder),
        PACKAGE,
    ]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with tarfile.open(next(folder.glob("shortuuid-*.tar.gz"))) as archive:
        archive.extractall(folder / "source")
    return next((folder / "source").iterdir())


def set_up(source: Path, project: Path, task: Task) -> None:
    """Each task has the same folder, so that Ollama can reuse its work on the system prompt."""
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(source, project)
    if task.breakage:
        name, before, after = task.breakage
        (project / name).write_text((project / name).read_text().replace(before, after))
    (project / ".gitignore").write_text("__pycache__\n")
    shell(
        project, "git init -q && git add . && git -c user.name=b -c user.email=b@example.com commit -qm Start"
    )
    if task.is_done(project, ""):
        sys.exit(f"{task.name} is done before it starts")


def run_helve(
    options: argparse.Namespace, url: str, project: Path, prompt: str, turns: int, seconds: int
) -> tuple[list[dict[str, Any]], str]:
    """Returns the events, and how the run ended."""
    settings = json.dumps({"providers": {"ollama": {"baseUrl": url}}})
    command = [options.helve.resolve(), "-p", prompt, "--model", f"ollama/{MODEL}", "--settings", settings]
    command += ["--tools", options.tools]
    command += ["--output-format", "stream-json", "--max-turns", str(turns), "--allowedTools", *ALLOWED]
    env = {"HOME": str(project.parent / "home"), "PATH": "/usr/bin:/bin", "API_TIMEOUT_MS": "7200000"}
    with subprocess.Popen(
        command, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as run:
        try:
            output = run.communicate(timeout=seconds)[0]
            ending = f"exit {run.returncode}"
        except subprocess.TimeoutExpired:
            run.terminate()
            output = run.communicate()[0]
            ending = "out of time"
    return [json.loads(line) for line in output.splitlines()], ending


def attempt(options: argparse.Namespace, url: str, project: Path, task: Task) -> str:
    started = time.monotonic()
    events, ending = run_helve(options, url, project, task.prompt, options.turns, options.seconds)
    took = time.monotonic() - started
    messages = [event["message"] for event in events if event["type"] in ("assistant", "user")]
    blocks = [block for message in messages for block in message["content"]]
    for block in blocks:
        print("   ", json.dumps(block)[:400], file=sys.stderr)
    calls = ", ".join(block["name"] for block in blocks if block["type"] == "tool_use") or "no calls"
    answer = "".join(event.get("result") or "" for event in events if event["type"] == "result")
    # With no call that worked, the right words in an answer are only a guess.
    has_looked = any(block["type"] == "tool_result" and not block["is_error"] for block in blocks)
    verdict = "done" if has_looked and task.is_done(project, answer) else "failed"
    return f"{verdict} | {calls} | {ending} | {took:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("helve", type=Path)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--modelfile", type=Path, default=Path(__file__).with_name("smollm3.Modelfile"))
    parser.add_argument("--turns", type=int, default=5, help="model requests for each task")
    parser.add_argument("--seconds", type=int, default=900, help="time for each task")
    parser.add_argument("--tools", default="Read,Edit,Write,Bash", help="or `default`, for all of them")
    parser.add_argument("--threads", type=int, help="for the model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        folder = Path(name)
        (folder / "home").mkdir()
        source, project = fetch_repository(folder), folder / "shortuuid"
        with ollama(folder, options) as url:
            # Loading the model and reading the system prompt are no part of the first task's time.
            set_up(source, project, TASKS[0])
            events, ending = run_helve(options, url, project, "Say OK.", turns=1, seconds=7200)
            with urlopen(f"{url}/api/ps") as loaded:
                window = json.load(loaded)["models"][0]["context_length"]
            size = events[-1]["usage"]["input_tokens"]
            print(f"Ollama's window: {window}. The first request: {size} tokens ({ending}).", flush=True)
            for task in TASKS:
                set_up(source, project, task)
                print(f"| {task.name} | {attempt(options, url, project, task)} |", flush=True)


if __name__ == "__main__":
    main()
