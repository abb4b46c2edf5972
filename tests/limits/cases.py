"""Input past each stated limit. A case writes it into the current folder, and says what must come of it."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import socket
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
LINE = b"step 1 loss 0.5 and some more words that fill the line up to 64\n"
DIGEST = b'{"rootrank_digest":1,"digest":{"logs":['
DUMP = b'{"version":"2.10","pg_config":{},"pg_status":{},"entries":['


@dataclass
class Expected:
    # The reason for which the file `bad` is listed as skipped, while the job beside it is judged.
    skipped: str | None = None
    # Or a call that must end with `status`, and words that it must print.
    call: str | None = None
    words: str = ""
    status: int = 2
    megabytes: int = 256
    seconds: int = 10


CASES: list[Callable[[], Expected]] = []


def case(make: Callable[[], Expected]) -> Callable[[], Expected]:
    CASES.append(make)
    return make


def write(content: bytes, name: str = "bad", size: int = 0) -> None:
    """Fills the file up to `size` with a hole."""
    Path(name).write_bytes(content)
    os.truncate(name, max(size, len(content)))


def repeated(start: bytes, piece: bytes, mebibytes: int) -> bytes:
    """A gzip file of `start` and then so much of `piece`."""
    return gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * mebibytes


def tar_header(name: str, size: int, kind: bytes = tarfile.REGTYPE) -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


@case
def line_of_a_gigabyte() -> Expected:
    with open("bad", "wb") as file:
        file.writelines(b"x" * MIB for _ in range(1024))
    return Expected("long_line")


@case
def packed_line_of_a_gigabyte() -> Expected:
    write(repeated(b"", b"[ERROR] ", 1024))
    return Expected("long_line")


@case
def binary_of_a_terabyte() -> Expected:
    write(bytes(range(32)) * 256, size=1 << 40)
    return Expected("binary")


@case
def link_to_itself() -> Expected:
    os.symlink("bad", "bad")
    return Expected("loop")


@case
def link_to_a_folder_above() -> Expected:
    os.symlink(".", "bad")
    return Expected("loop")


@case
def link_to_nothing() -> Expected:
    os.symlink("gone", "bad")
    return Expected("missing")


@case
def link_to_an_endless_device() -> Expected:
    os.symlink("/dev/zero", "bad")
    return Expected("not_a_file")


@case
def pipe_in_a_folder() -> Expected:
    os.mkfifo("bad")
    return Expected("not_a_file")


@case
def pipe_without_a_writer() -> Expected:
    os.mkfifo("bad")
    return Expected(call="analyze bad", words="nothing writes to")


@case
def socket_in_a_folder() -> Expected:
    with socket.socket(socket.AF_UNIX) as unused:
        unused.bind("bad")
    return Expected("not_a_file")


@case
def seventeen_layers() -> Expected:
    content = LINE
    for _ in range(17):
        content = gzip.compress(content)
    write(content)
    return Expected("too_deep")


@case
def gzip_bomb() -> Expected:
    write(bz2.compress(repeated(b"", b"x", 100)) * 1000)
    return Expected("too_large", seconds=15)


@case
def zip_bomb() -> Expected:
    """Two layers of zip, with a thousand gigabytes in all."""
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("log.gz", gzip.compress(repeated(b"", b"x", 1024)))
    with zipfile.ZipFile("bad", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(1000):
            archive.writestr(f"{number}.zip", inner.getvalue())
    return Expected("too_large", seconds=15)


@case
def millions_of_members() -> Expected:
    write(gzip.compress(repeated(b"", tar_header("a", 0), 4096)))
    return Expected("too_large", megabytes=512)


@case
def tar_header_of_a_gigabyte() -> Expected:
    write(repeated(tar_header("name", 1 << 30, tarfile.GNUTYPE_LONGNAME), b"x", 1024))
    return Expected("corrupt")


@case
def xz_dictionary_of_a_gigabyte() -> Expected:
    content = bytearray(lzma.compress(LINE))
    # The block's header is bytes 12 to 19, and its checksum follows.
    content[16] = 36
    content[20:24] = struct.pack("<I", zlib.crc32(content[12:20]))
    write(content)
    return Expected("corrupt")


@case
def zstd_window_of_a_gigabyte() -> Expected:
    write(b"\x28\xb5\x2f\xfd\x00\xa0" + (len(LINE) << 3 | 1).to_bytes(3, "little") + LINE)
    return Expected("corrupt")


@case
def cut_archive() -> Expected:
    write(gzip.compress(LINE * 1000)[:-20])
    return Expected("corrupt")


@case
def rank_four_billion() -> Expected:
    lines = [
        "[rank4000000000]: RuntimeError: no",
        "4000000000: Segmentation fault",
        "n1:7:7 [0] NCCL INFO comm 0x55 rank 4000000000 nranks 4000000001 cudaDev 0 busId 1000 - Init COMPLETE",
        "srun: error: n[0-4000000000]: tasks 0-4000000000: Killed",
        "mpirun noticed that process rank 4000000000 with PID 7 on node n1 exited on signal 11",
    ]
    write("\n".join(lines).encode() + b"\n")
    return Expected(call="analyze --format html bad", words="</html>", status=0)


@case
def largest_world() -> Expected:
    write(b"n1:7:7 [0] NCCL INFO comm 0x55 rank 4194303 nranks 4194304 cudaDev 0 busId 1000 - Init COMPLETE\n")
    return Expected(call="analyze --format html bad", words="</html>", status=0)


@case
def digest_of_five_gigabytes() -> Expected:
    write(DIGEST, size=5 << 30)
    return Expected("too_large")


@case
def dump_of_a_gigabyte() -> Expected:
    write(DUMP, size=1 << 30)
    return Expected("too_large")


@case
def packed_dump_of_a_gigabyte() -> Expected:
    write(repeated(DUMP, b" ", 1024))
    return Expected("too_large", megabytes=1280)


@case
def pickle_of_too_many_values() -> Expected:
    write(repeated(b"\x80\x02}(X\x07\0\0\0versionX\x09\0\0\0pg_config", b"]", 20))
    return Expected("corrupt", megabytes=1024)


@case
def deeply_nested_dump() -> Expected:
    write(DUMP + b"[" * MIB)
    return Expected("corrupt")


@case
def table_of_100_megabytes() -> Expected:
    write(repeated(b"JobID|JobName|State|ExitCode|NodeList\n", b"4711|train|FAILED|1:0|node00001\n", 100))
    return Expected("too_large")


@case
def metric_row_of_a_gigabyte() -> Expected:
    write(repeated(b"rank,step,operation,duration\n0,1,forward,0.4\n0,2,", b"x", 1024), "bad.csv")
    return Expected("corrupt")


@case
def rule_file_of_a_gigabyte() -> Expected:
    write(b"version = 1\n", size=1 << 30)
    return Expected(call="rules check bad", words="larger than 16 MiB", status=1)


@case
def regex_that_explodes() -> Expected:
    rule = "id='site.a'\nrole='symptom'\nmatch=[['needle']]\ntitle.en='a'\nregex='((a{999}){999}){999}'\n"
    write(f"version=1\n[[rule]]\n{rule}".encode())
    return Expected(call="rules check bad", words="limit", status=1)


@case
def endless_query() -> Expected:
    return Expected(call="explain - </dev/zero", words="more than 1 MiB")


@case
def saved_report_of_a_gigabyte() -> Expected:
    write(b'{"schema_version":1,', size=1 << 30)
    return Expected(call="history bad", words="more than")


@case
def saved_probe_of_a_gigabyte() -> Expected:
    write(b'{"format":"rootrank-probe","version":1,' + b" " * 8192, size=1 << 30)
    return Expected("too_large")


@case
def four_billion_hosts() -> Expected:
    return Expected(call="collect --dry-run --ssh 'n[0-3999999999]'", words="more than 200000 hosts")


@case
def bomb_of_lines() -> Expected:
    write(gzip.compress(repeated(b"", LINE, 8192)))
    return Expected("too_large", seconds=30)


@case
def bomb_of_empty_lines() -> Expected:
    write(gzip.compress(repeated(b"", b"\n", 8192)))
    return Expected("too_large", seconds=30)
