"""Fetches a set's captures from their publishers' git repositories. Whole packets never outlast the work."""

import lzma
import os
import shutil
import subprocess
import tarfile
import zipfile
import zlib
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from tqdm import tqdm

from roadwatch.base.atomic import replacing
from roadwatch.errors import InputError
from roadwatch_train.corpus.cutting import as_pcap, cut_packets, excerpt, hash_of
from roadwatch_train.corpus.manifest import LABELS, SOURCES, Source, read_rows, read_sources, write_rows

GIT_SECONDS = 1800
LFS_POINTER = b"version https://git-lfs"
IN_ARCHIVE = "!"  # parts the path of a zip or tar file from that of a capture inside it
FAULTS = InputError, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, KeyError


def fetch_set(manifest: Path, out: Path, host: str) -> dict[str, str]:
    """Writes the captures, and a labels.csv of just those. Gives the others, each with the reason."""
    wanted = defaultdict(list)
    faults: dict[str, str] = {}
    for source in read_sources(manifest):
        if not _is_there(source, out / source.file):
            wanted[source.source_repo, source.source_commit].append(source)
    for (repository, commit), sources in tqdm(wanted.items(), manifest.name, unit=" repositories", disable=None):
        faults |= _fetch_commit(f"{host.rstrip('/')}/{repository}", commit, sources, out)
    labels = read_rows(manifest / LABELS)
    out.mkdir(parents=True, exist_ok=True)
    write_rows(out / LABELS, labels[0], (row for row in labels if row["file"] not in faults))
    shutil.copyfile(manifest / SOURCES, out / SOURCES)  # from which the model card credits the publishers
    return faults


def _is_there(source: Source, capture: Path) -> bool:
    try:
        return capture.is_file() and hash_of(list(cut_packets(capture))) == source.packets_sha256
    except InputError:
        return False


def _fetch_commit(url: str, commit: str, sources: list[Source], out: Path) -> dict[str, str]:
    faults = {}
    with TemporaryDirectory(prefix="roadwatch-corpus-") as name:
        clone = Path(name)
        try:
            _git(clone, "init", "--quiet", "--bare")
            _git(clone, "remote", "add", "--", "origin", url)
            # Each file is then fetched as it is asked for, where the host can filter.
            _git(clone, "fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", commit)
        except InputError as error:
            return {source.file: f"{url} did not give the commit: {error}" for source in sources}
        for source in sources:
            try:
                _cut(source, _published(clone, source), out / source.file)
            except FAULTS as error:
                faults[source.file] = str(error).replace(f"{clone}/", "")
    return faults


def _published(clone: Path, source: Source) -> Path:
    path, _, member = source.source_path.partition(IN_ARCHIVE)
    stored = _git(clone, "cat-file", "blob", f"{source.source_commit}:{path}").rename(clone / "capture")
    with stored.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise InputError("its publisher keeps it in Git LFS, which is not fetched")
    if not (member or path.endswith(".xz")):
        return stored
    with ExitStack() as stack, (clone / "unpacked").open("wb") as file:
        if not member:
            packed: IO[bytes] | None = lzma.open(stored)  # noqa: SIM115
        elif path.endswith(".zip"):
            packed = stack.enter_context(zipfile.ZipFile(stored)).open(member)
        else:
            packed = stack.enter_context(tarfile.open(stored)).extractfile(member)
        if packed:
            shutil.copyfileobj(stack.enter_context(packed), file)
    return clone / "unpacked"


def _cut(source: Source, published: Path, capture: Path) -> None:
    packets = excerpt(published, source.first_time, source.packets)
    if hash_of(packets) != source.packets_sha256:
        raise InputError("its hash differs, so the corpus's copy was filtered or changed in some unrecorded way")
    capture.parent.mkdir(parents=True, exist_ok=True)
    with replacing(capture) as draft:
        draft.write_bytes(as_pcap(packets, gzipped=capture.suffix == ".gz"))


def _git(clone: Path, *arguments: str) -> Path:
    """Gives the file that holds its output."""
    command, environment = (
        ["git", "--git-dir", str(clone / "git"), *arguments],
        os.environ | {"GIT_TERMINAL_PROMPT": "0"},
    )
    with (clone / "output").open("wb") as output:
        try:
            done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=environment, timeout=GIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise InputError(f"git did not finish in {GIT_SECONDS} s") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise InputError(next((line for line in lines if line.startswith("fatal")), f"git exited {done.returncode}"))
    return clone / "output"
