"""The corpus command against a git repository on this machine."""

import lzma
import shutil
import subprocess
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap, wrpcapng

from roadwatch.api import flows
from roadwatch.models.bundle import load_bundle
from roadwatch_train.corpus.__main__ import SETS, main
from roadwatch_train.corpus.cutting import cut_packets, hash_of
from roadwatch_train.corpus.manifest import read_rows, read_sources, write_rows
from roadwatch_train.simulate import simulate
from support.shared_data import DATA, needs_shared

MANIFEST = Path(__file__).parents[3] / "train" / "corpus"
SECRET = b"a payload that no corpus may hold"


def publish(folder, sources):
    """Commits host/lab/pcaps, and records the manifest of own/captures. `sources` gives each file's published path."""

    def git(*arguments):
        command = ["git", "-c", "user.name=lab", "-c", "user.email=lab@example.org", *arguments]
        return subprocess.run(command, cwd=folder / "host/lab/pcaps", check=True, capture_output=True, text=True).stdout

    for arguments in (["init"], ["config", "uploadpack.allowFilter", "true"], ["add", "."], ["commit", "-m", "Add"]):
        git(*arguments)
    origin = {"source_repo": "lab/pcaps", "source_commit": git("rev-parse", "HEAD").strip(), "licence": "MIT"}
    rows = [origin | {"file": file, "source_path": path} for file, path in sources.items()]
    write_rows(folder / "own/captures/sources.csv", rows[0], rows)
    git("rm", "-r", ".")
    git("commit", "-m", "The publisher moves on")
    assert main(["--record", str(folder / "own"), "--manifest", str(folder / "manifest")]) == 0
    return ["--manifest", str(folder / "manifest"), "--host", (folder / "host").as_uri(), "--out", str(folder / "out")]


def test_captures_are_fetched_at_their_commit_cut_and_checked_and_the_rest_are_named(tmp_path, capsys):
    theirs, own = tmp_path / "host/lab/pcaps", tmp_path / "own/captures"
    theirs.mkdir(parents=True)
    own.mkdir(parents=True)
    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frames = [
        link / IP(src="192.0.2.1", dst="192.0.2.2") / TCP(sport=2000 + at, flags="PA") / SECRET for at in range(6)
    ]
    for at, frame in enumerate(frames):
        frame.time = 1_700_000_000 + at
    wrpcapng(str(theirs / "a day.pcapng"), frames)
    (theirs / "packed.xz").write_bytes(lzma.compress((theirs / "a day.pcapng").read_bytes()))
    (theirs / "large.pcap").write_text("version https://git-lfs.github.com/spec/v1\n")
    kept = {"whole.pcap": frames, "part.pcap.gz": frames[2:5], "filtered.pcap": frames[::2], "lfs.pcap": frames}
    kept |= dict.fromkeys(("gone.pcap", "zipped.pcap", "tarred.pcap", "no-member.pcap"), frames)
    for form in ("zip", "gztar"):
        shutil.move(shutil.make_archive(tmp_path / "all", form, theirs, "a day.pcapng"), theirs)
    for file, its_frames in kept.items():
        wrpcap(str(own / file), its_frames, gz=file.endswith(".gz"))
    write_rows(own / "labels.csv", ["file", "class"], [{"file": file, "class": "Benign"} for file in kept])
    paths = "a day.pcapng", "packed.xz", "a day.pcapng", "large.pcap", "gone.pcap"
    paths += "all.zip!a day.pcapng", "all.tar.gz!a day.pcapng", "all.zip!other.pcap"
    arguments = [*publish(tmp_path, dict(zip(kept, paths, strict=True))), "--fetch-only"]

    assert main(arguments) == 1
    said, out = capsys.readouterr().err, tmp_path / "out/data/captures"
    for fault in ("filtered.pcap is left out: its hash differs", "Git LFS", "gone.pcap is left out: fatal"):
        assert fault in said
    fetched = [row["file"] for row in read_rows(out / "labels.csv")]
    assert fetched == ["whole.pcap", "part.pcap.gz", "zipped.pcap", "tarred.pcap"]
    assert [list(flows(out / file)) for file in fetched] == [list(flows(own / file)) for file in fetched]
    assert SECRET[:4] not in (out / "whole.pcap").read_bytes()

    shutil.rmtree(tmp_path / "host")
    (out / "part.pcap.gz").write_bytes(b"damaged")
    assert main(arguments) == 1
    assert [row["file"] for row in read_rows(out / "labels.csv")] == ["whole.pcap", "zipped.pcap", "tarred.pcap"]
    assert "did not give the commit" in capsys.readouterr().err


@pytest.mark.slow
def test_one_command_goes_from_the_repository_to_a_bundle(tmp_path):
    labels = simulate(tmp_path / "own/captures", seed=0, per_scene=2, scenes=["arp-sweep", "browsing"])
    shutil.copytree(labels.parent, tmp_path / "host/lab/pcaps")
    arguments = publish(tmp_path, {row["file"]: row["file"] for row in read_rows(labels)})
    assert main([*arguments, "--per-scene", "0"]) == 0
    assert load_bundle(tmp_path / "out/rebuilt.bundle").manifest.classes == ["Benign", "Ping Sweep"]


def test_the_manifest_lists_the_packaged_bundles_real_captures_each_with_its_labels():
    provenance, count = load_bundle().manifest.provenance, 0
    for name in SETS:
        sources = read_sources(MANIFEST / name)
        assert {source.file for source in sources} == {row["file"] for row in read_rows(MANIFEST / name / "labels.csv")}
        assert {source.sha256[:10] for source in sources} <= set(provenance["captures"])
        count += len(sources)
    assert count == provenance["data"]["real_captures"]


@needs_shared
@pytest.mark.parametrize("name", SETS)
def test_the_manifest_is_of_the_real_sets(name):
    assert read_rows(MANIFEST / name / "labels.csv") == read_rows(DATA / name / "labels.csv")
    for source in sorted(read_sources(MANIFEST / name), key=lambda source: source.packets)[:20]:
        assert hash_of(list(cut_packets(DATA / name / source.file))) == source.packets_sha256
