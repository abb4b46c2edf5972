#!/usr/bin/env python3
"""Change every case mechanically, and check that rootrank stays right, or at least unsure.

    scripts/degrade.py --bin target/release/rootrank [--seeds N] [--keep DIR] CASES_DIR...

Changes that lose nothing must leave the verdict as it was. After those that lose or add something,
confidence may fall, but no innocent rank may be blamed with high confidence. The last table says how
often each confidence level was right, on the cases as they are and after the lossy changes. The exit
status is 1 if either promise is broken.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

Json = dict[str, Any]

STAMP = re.compile(rb"(\d{4})-(\d\d)-(\d\d)([-_ T])(\d\d):(\d\d):(\d\d)")
SHORT_STAMP = re.compile(rb"\b([EWI])(\d{1,2})(\d\d) (\d\d):(\d\d):(\d\d)")
NAMED_STAMP = re.compile(rb"\b([A-Z][a-z]{2}) +(\d{1,2}) (\d\d:\d\d:\d\d)")
LABEL = re.compile(rb"^ *\d+: |\[rank\d+\]: ?|\[default\d+\]:|^\[\d+\] ", re.MULTILINE)
HANDLED = (
    b"WARNING loader: read of shard 7 failed (OSError: timed out), retry 1/5\n"
    b"/opt/site-packages/a.py:1: UserWarning: this will raise an error in a future release\n"
)


@dataclass
class Trial:
    logs: Path
    rng: random.Random
    binary: Path
    other_job: Path

    def texts(self, folder: Path | None = None) -> list[Path]:
        files = sorted(path for path in (folder or self.logs).rglob("*") if path.is_file())
        return [path for path in files if path.read_bytes()[:1] != b"\x80"]

    def rewrite(self, change: Callable[[bytes], bytes], folder: Path | None = None) -> None:
        for path in self.texts(folder):
            path.write_bytes(change(path.read_bytes()))

    def nodes(self) -> list[Path]:
        entries = sorted(self.logs.iterdir())
        return entries if len(entries) > 1 and all(entry.is_dir() for entry in entries) else []


def copy(source: Path, target: Path) -> None:
    """The cases may be read-only."""
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for path in [target, *target.rglob("*")]:
        path.chmod(0o755)


def shifted(text: bytes, by: timedelta) -> bytes:
    def full(m: re.Match[bytes]) -> bytes:
        year, month, day, hour, minute, second = (int(m[i]) for i in (1, 2, 3, 5, 6, 7))
        when = datetime(year, month, day, hour, minute, second) + by
        return f"{when:%Y-%m-%d}{m[4].decode()}{when:%H:%M:%S}".encode()

    def short(m: re.Match[bytes]) -> bytes:
        month, day, hour, minute, second = (int(m[i]) for i in range(2, 7))
        return m[1] + f"{datetime(2026, month, day, hour, minute, second) + by:%m%d %H:%M:%S}".encode()

    def named(m: re.Match[bytes]) -> bytes:
        when = datetime.strptime("2026 " + b" ".join(m.groups()).decode(), "%Y %b %d %H:%M:%S") + by
        return f"{when:%b} {when.day:2d} {when:%H:%M:%S}".encode()

    return NAMED_STAMP.sub(named, SHORT_STAMP.sub(short, STAMP.sub(full, text)))


def shift_nodes(trial: Trial, offset: Callable[[], timedelta]) -> None:
    for node in trial.nodes():
        by = offset()
        for path in trial.texts(node):
            path.write_bytes(shifted(path.read_bytes(), by))


def crlf(trial: Trial) -> None:
    trial.rewrite(lambda text: text.replace(b"\n", b"\r\n"))


def colours(trial: Trial) -> None:
    def paint(text: bytes) -> bytes:
        return text if text.startswith(b"{") else re.sub(rb"(?m)^(.+)$", b"\x1b[1;31m\\1\x1b[0m", text)

    trial.rewrite(paint)


def archive(trial: Trial) -> None:
    kind = trial.rng.choice(["gztar", "zip", "xztar", "bztar"])
    packed = Path(shutil.make_archive(str(trial.logs.parent / "packed"), kind, trial.logs.parent, "logs"))
    shutil.rmtree(trial.logs)
    trial.logs.mkdir()
    packed.rename(trial.logs / packed.name)


def digests(trial: Trial) -> None:
    out = trial.logs.parent / "digests"
    out.mkdir()
    for number, node in enumerate(trial.nodes() or [trial.logs]):
        source = node.relative_to(trial.logs.parent)
        subprocess.run([trial.binary, "digest", source, "-o", out / str(number)], cwd=out.parent, check=True)
    shutil.rmtree(trial.logs)
    out.rename(trial.logs)


def clocks(trial: Trial) -> None:
    shift_nodes(trial, lambda: timedelta(seconds=trial.rng.randint(-300, 300)))


def zones(trial: Trial) -> None:
    shift_nodes(trial, lambda: timedelta(hours=trial.rng.choice([0, 0, 8, -5])))


def drop(trial: Trial, share: float) -> None:
    entries = sorted(trial.logs.iterdir())
    for entry in trial.rng.sample(entries, min(len(entries) - 1, max(1, int(len(entries) * share)))):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def nodes_dropped(trial: Trial) -> None:
    drop(trial, 0.1)


def one_node_left(trial: Trial) -> None:
    drop(trial, 1)


def files_cut(trial: Trial) -> None:
    files = trial.texts()
    for path in trial.rng.sample(files, min(len(files), max(1, len(files) // 10))):
        text = path.read_bytes()
        text = text[: trial.rng.randint(0, len(text))]
        path.write_bytes(text if trial.rng.random() < 0.5 else text[: text.rfind(b"\n") + 1])


def other_job(trial: Trial) -> None:
    copy(trial.other_job, trial.logs / "other")


def other_job_untimed(trial: Trial) -> None:
    other_job(trial)

    def untimed(text: bytes) -> bytes:
        return NAMED_STAMP.sub(b"", SHORT_STAMP.sub(rb"\1", STAMP.sub(b"", text)))

    trial.rewrite(untimed, trial.logs / "other")


def harmless_errors(trial: Trial) -> None:
    trial.rewrite(lambda text: text if text.startswith((b"{", b"[INFO]", b"[ERROR]")) or not text else HANDLED + text)


def labels_stripped(trial: Trial) -> None:
    trial.rewrite(lambda text: LABEL.sub(b"", text))


LOSSLESS = [crlf, colours, archive, digests, clocks]
LOSSY = [zones, nodes_dropped, one_node_left, files_cut, other_job, other_job_untimed, harmless_errors, labels_stripped]


def analyze(binary: Path, folder: Path) -> Json:
    done = subprocess.run([binary, "analyze", "--format", "json", "logs"], cwd=folder, capture_output=True, check=True)
    report: Json = json.loads(done.stdout)
    return report


def gist(report: Json) -> tuple[str, list[tuple[Any, ...]], str | None]:
    roots = [(root["rank"], root["host"], root["device"]) for root in report["roots"]]
    return report["status"], roots, next((cause["id"] for cause in report["causes"]), None)


def is_guilty(root: Json, expected: Json, original: Json) -> bool:
    """A root may say less than the label, as its logs may be gone, but nothing else."""

    def agrees(label: Json) -> bool:
        hosts = [root["host"], *root["host_aliases"]]
        for known in original["roots"]:  # the lost logs may be those that gave the host its name
            hosts += [known["host"], *known["host_aliases"]] if root["host"] in known["host_aliases"] else []
        same = [v in hosts if k == "host" else root[k] == v for k, v in label.items() if root[k] is not None]
        is_only_renamed = root["rank"] is not None and root["rank"] == label.get("rank")
        return all(same) or is_only_renamed

    return any(agrees(label) for label in expected["roots"] + expected.get("also_ok", []))


def judge(report: Json, expected: Json, original: Json) -> list[tuple[str, bool]]:
    """The confidence of each root, and whether it is right."""
    roots = [root for root in report["roots"] if any(root[k] is not None for k in ("rank", "host", "device"))]
    return [(root["confidence"], is_guilty(root, expected, original)) for root in roots]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dirs", nargs="+", type=Path)
    parser.add_argument("--bin", required=True, type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the changed logs that broke a promise")
    parser.add_argument("--only", nargs="+", choices=[change.__name__ for change in LOSSLESS + LOSSY])
    args = parser.parse_args()
    binary = args.bin.resolve()
    cases = sorted(path.parent for folder in args.dirs for path in folder.rglob("expected.json"))
    labels = {case: json.loads((case / "expected.json").read_text()) for case in cases}
    cases = [case for case in cases if "roots" in labels[case]]
    tried: Counter[str] = Counter()
    broken: Counter[str] = Counter()
    named: dict[str, Counter[tuple[str, bool]]] = {"clean": Counter(), "degraded": Counter()}
    changes = [change for change in LOSSLESS + LOSSY if not args.only or change.__name__ in args.only]
    for case in cases:
        original = analyze(binary, case)
        before = gist(original)
        named["clean"].update(judge(original, labels[case], original))
        for change, seed in ((c, s) for c in changes for s in range(1 if c in LOSSLESS else args.seeds)):
            name, rng = change.__name__, random.Random(f"{case.name} {change.__name__} {seed}")
            with tempfile.TemporaryDirectory() as folder:
                logs = Path(folder, "logs")
                copy(case / "logs", logs)
                other = rng.choice([c for c in cases if c != case] or cases)
                change(Trial(logs, rng, binary, other / "logs"))
                report = analyze(binary, Path(folder))
                judged = judge(report, labels[case], original)
                if change in LOSSY:
                    named["degraded"].update(judged)
                tried[name] += 1
                if gist(report) != before if change in LOSSLESS else ("high", False) in judged:
                    broken[name] += 1
                    beside = f" beside {other.name}" if name.startswith("other_job") else ""
                    print(f"{case} {name} {seed}{beside}: {gist(report)}, was {before}", flush=True)
                    if args.keep:
                        copy(logs, args.keep / f"{case.name}-{name}-{seed}" / "logs")
    for name, count in tried.items():
        print(f"{name:18}{count:6} tried{broken[name]:6} broken")
    for level in ("high", "medium", "low"):
        shares = (f"{kind} {n[level, True]} right of {n[level, True] + n[level, False]}" for kind, n in named.items())
        print(f"{level:18}" + ", ".join(shares))
    return int(bool(broken) or not tried)


if __name__ == "__main__":
    sys.exit(main())
