#!/usr/bin/env python3
"""Builds the archives and the wheels into dist/. docs/release.md says what it needs."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
MACHINES = ["x86_64", "aarch64"]
GLIBC = "2.17"
GENERATED = {
    "man": "share/man/man1/rootrank.1",
    "bash": "share/bash-completion/completions/rootrank",
    "zsh": "share/zsh/site-functions/_rootrank",
    "fish": "share/fish/vendor_completions.d/rootrank.fish",
}
PACKAGES = ["--package=rootrank", "--package=rootrank-python", "--features=rootrank-python/extension"]


def run(*command: str | Path, cwd: Path = REPOSITORY) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def target(machine: str) -> str:
    return f"{machine}-unknown-linux-gnu"


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class Release:
    """The files for one kind of machine, all from one compilation."""

    def __init__(self, machine: str, profile: str, work: Path, out: Path) -> None:
        self.machine, self.work, self.out = machine, work, out
        run(
            "cargo-zigbuild",
            "zigbuild",
            "--locked",
            f"--profile={profile}",
            f"--target={target(machine)}.{GLIBC}",
            *PACKAGES,
        )
        metadata = json.loads(run("cargo", "metadata", "--locked", "--all-features", "--format-version=1"))
        self.packages = {(package["name"], package["version"]): package for package in metadata["packages"]}
        (self.version,) = (version for name, version in self.packages if name == "rootrank")
        built = Path(metadata["target_directory"], target(machine), "debug" if profile == "dev" else profile)
        self.command, self.module = built / "rootrank", built / "librootrank_python.so"
        self.notices = self.licences_of_libraries()

    def licences_of_libraries(self) -> str:
        """They are linked in, and most ask that their notice travels with them."""
        tree = run(
            "cargo",
            "tree",
            "--locked",
            "--edges=normal,no-proc-macro",
            "--prefix=none",
            f"--target={target(self.machine)}",
            *PACKAGES,
        )
        users: dict[str, list[str]] = {}
        for name, version in sorted({(words[0], words[1][1:]) for words in map(str.split, tree.splitlines()) if words}):
            package = self.packages[name, version]
            if package["source"]:
                files = sorted(Path(package["manifest_path"]).parent.rglob("*"))
                notices = [file for file in files if file.name.upper().startswith(("LICENSE", "COPYING", "NOTICE"))]
                texts = [file.read_text("utf-8", "replace").strip() for file in notices if file.is_file()]
                for text in texts or [package["license"]]:
                    users.setdefault(text, []).append(f"{name} {version}")
        return "".join(f"==== {', '.join(dict.fromkeys(names))}\n\n{text}\n\n" for text, names in users.items())

    def generate(self, what: str) -> str:
        is_foreign = self.machine != platform.machine()
        emulator = [f"qemu-{self.machine}", "-L", f"/usr/{self.machine}-linux-gnu"] if is_foreign else []
        return run(*emulator, self.command, "generate", what)

    def archive(self) -> None:
        """Laid out as a prefix, so that it can be unpacked over ~/.local."""
        tree = self.work / f"rootrank-{self.version}-linux-{self.machine}"
        shutil.copy(self.command, place(tree / "bin/rootrank"))
        for what, path in GENERATED.items():
            place(tree / path).write_text(self.generate(what), "utf-8")
        manual = tree / "share/doc/rootrank"
        for path in run("git", "ls-files", "README.md", "LICENSE", "docs", "contrib", "examples").splitlines():
            shutil.copy(REPOSITORY / path, place(manual / path))
        (manual / "THIRD-PARTY").write_text(self.notices, "utf-8")
        steady = ["--sort=name", "--owner=0", "--group=0", f"--mtime=@{os.environ['SOURCE_DATE_EPOCH']}"]
        run("tar", *steady, "-czf", self.out / f"{tree.name}.tar.gz", tree.name, cwd=self.work)

    def wheel(self, with_module: bool) -> None:
        """maturin gives only the metadata: it would compile the command and the module apart."""
        project, python = (REPOSITORY, "cp39-abi3") if with_module else (REPOSITORY / "crates/rootrank", "py3-none")
        tree = self.work / python
        shutil.copy(self.command, place(tree / f"rootrank-{self.version}.data/scripts/rootrank"))
        if with_module:
            for path in run("git", "ls-files", "python/rootrank").splitlines():
                shutil.copy(REPOSITORY / path, place(tree / Path(path).relative_to("python")))
            shutil.copy(self.module, tree / "rootrank/_native.abi3.so")
        run("maturin", "pep517", "write-dist-info", "--metadata-directory", tree, cwd=project)
        info = tree / f"rootrank-{self.version}.dist-info"
        shutil.copy(REPOSITORY / "LICENSE", place(info / "licenses/LICENSE"))
        (info / "licenses/THIRD-PARTY").write_text(self.notices, "utf-8")
        # pip before 20.3 knows only the second name.
        systems = [f"manylinux_{GLIBC.replace('.', '_')}", "manylinux2014"]
        tags = "".join(f"Tag: {python}-{system}_{self.machine}\n" for system in systems)
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: release.py\nRoot-Is-Purelib: false\n{tags}")
        run(sys.executable, "-m", "wheel", "pack", "--dest-dir", self.out, tree)


def write_checksums(out: Path) -> None:
    lines = [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(out.glob("rootrank-*"))
    ]
    (out / "SHA256SUMS").write_text("".join(lines))
    print(*lines, sep="", end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", action="append", choices=MACHINES, help="default: all")
    parser.add_argument("--profile", default="release", help="cargo's profile")
    parser.add_argument("--out", type=Path, default=REPOSITORY / "dist")
    options = parser.parse_args()
    missing = [tool for tool in ("cargo", "cargo-zigbuild", "maturin") if not shutil.which(tool)]
    if missing:
        sys.exit(f"not on the PATH: {', '.join(missing)}; see docs/release.md")
    # The stable ABI needs no interpreter of the other machine.
    os.environ.update(PYO3_NO_PYTHON="1", PYO3_BUILD_EXTENSION_MODULE="1")
    os.environ.setdefault("SOURCE_DATE_EPOCH", run("git", "log", "-1", "--format=%ct").strip())
    (REPOSITORY / "target/wheel-data").mkdir(parents=True, exist_ok=True)
    options.out.mkdir(parents=True, exist_ok=True)
    for machine in options.machine or MACHINES:
        with tempfile.TemporaryDirectory() as work:
            release = Release(machine, options.profile, Path(work), options.out.resolve())
            release.archive()
            release.wheel(with_module=True)
            release.wheel(with_module=False)
    write_checksums(options.out)


if __name__ == "__main__":
    main()
