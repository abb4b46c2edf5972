"""Runs `run.py ROOTRANK [CASE...]` on each of cases.py, under its caps on memory and CPU time."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
from cases import CASES, MIB, Expected  # noqa: E402

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/ascend-hang"
# For a run that hangs without working.
WALL_SECONDS = 120


def attempt(rootrank: Path, expected: Expected) -> tuple[int, str, resource.struct_rusage]:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (expected.megabytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (expected.seconds,) * 2)

    call = expected.call or 'analyze --threads 2 --format json "$1" .'
    command = ["timeout", str(WALL_SECONDS), "sh", "-c", f'exec "$0" {call}', str(rootrank), str(EXAMPLE)]
    environment = {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "RAYON_NUM_THREADS": "2"}
    process = subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, preexec_fn=cap
    )
    assert process.stdout
    output = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), output, usage


def fault(expected: Expected, status: int, output: str) -> str | None:
    if status != (expected.status if expected.call else 0) or expected.words not in output:
        return f"status {status}: {output[-300:]}"
    if expected.call:
        return None
    report = json.loads(output)
    reasons = {skip["reason"] for skip in report["read"]["skipped"] if skip["file"].startswith("./bad")}
    if expected.skipped not in reasons:
        return f"skipped as {sorted(reasons)}"
    return None if [root["rank"] for root in report["roots"]] == [11] else str(report["summary"])


def main() -> None:
    rootrank, names = Path(sys.argv[1]).resolve(), sys.argv[2:]
    failures = 0
    for make in (make for make in CASES if not names or make.__name__ in names):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            expected = make()
            status, output, usage = attempt(rootrank, expected)
        problem = fault(expected, status, output)
        failures += bool(problem)
        cost = f"{usage.ru_utime + usage.ru_stime:5.1f} s {usage.ru_maxrss >> 10:5} MiB"
        print(f"{make.__name__:30} {cost}  {'FAILED: ' + problem if problem else 'ok'}", flush=True)
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
