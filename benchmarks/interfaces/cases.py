"""What is timed. Each line runs in a folder that holds the inputs, and `data`."""

from typing import NamedTuple

from roadwatch.cli import UNIT_COMMANDS, WORKSTATION_COMMANDS


class Case(NamedTuple):
    name: str
    line: str
    reads: str = ""  # the input whose size gives a rate
    first: str = ""  # makes what the line needs, and is not timed


def command(arguments: str, reads: str = "", first: str = "") -> Case:
    return Case(arguments.replace("{}", reads), f"roadwatch {arguments}".replace("{}", reads), reads, first)


def python(call: str, reads: str, imports: str = "") -> Case:
    call = call.replace("{}", repr(reads))
    return Case(f"api: {call}", f'python -c "from roadwatch.api import *; {imports}\nfor _ in {call}: pass"', reads)


def unless_there(name: str, line: str) -> str:
    return f"[ -e {name} ] || roadwatch {line}"


CAPTURES = "small.pcap", "large.pcap", "large.pcap.gz", "large.pcapng", "month.pcap", "attacks.pcap"
TABLES = "small.csv", "large.csv", "flood.csv", "large.csv.gz", "quoted.csv", "semicolons.csv", "large.parquet"
SIMULATE = "simulate --out simulated --per-scene 1"
TRAIN = "train data/tables/cic2017-improved/*.gz --out run --models xgboost"
IMPORT = "hub import eve.json --data hub"
BACKUP = "hub backup backup --data hub"
SITE = "replay large.pcap --site site"

CASES = [
    # The commands that ask the service do little but start. `run` has benchmarks/live.py.
    *(command(f"{name} --help") for name in UNIT_COMMANDS | WORKSTATION_COMMANDS),
    *(command("replay {}", name) for name in CAPTURES),
    Case("replay - (large.pcap through a pipe)", "cat large.pcap | roadwatch replay -", "large.pcap"),
    command("replay data/ordinary/*/*"),
    command("replay data/attacks/*/*"),
    command("replay {} --evidence evidence", "attacks.pcap"),
    command("replay {} --site month", "month.pcap"),
    command(SITE, "large.pcap"),
    command("site site", first=unless_there("site", SITE)),
    *(command("flows {} --out flows.csv", name) for name in ("small.pcap", "large.pcap", "month.pcap", "flood.pcap")),
    command("flows {} --out flows.csv.gz", "large.pcap"),
    command("flows {} --out flows.parquet", "large.pcap"),
    command("flows {} --out flows.csv --dialect cic-fixed", "large.pcap"),
    command("flows data/ordinary/*/* --out flows.csv"),
    command("flows --labels data/attacks/labels.csv --out flows.csv"),
    *(command("score {}", name) for name in TABLES),
    python("replay({})", "large.pcap"),
    python("flows({})", "large.pcap"),
    python("score(flows({}))", "small.pcap"),
    python("score(flows({}), reasons=False)", "large.pcap"),
    python("score(DictReader(open({})), reasons=False)", "quoted.csv", "from csv import DictReader"),
    python("score(read_parquet({}), reasons=False)", "large.parquet", "from polars import read_parquet"),
    command("inspect"),
    command("keygen --out roadwatch"),
    command("baseline {} --out site.bundle --no-cache", "large.pcap"),
    command(
        "sign site.bundle",
        first=unless_there("roadwatch.key", "keygen")
        + ";"
        + unless_there("site.bundle", "baseline large.pcap --out site.bundle"),
    ),
    command(SIMULATE),
    command("evaluate simulated/labels.csv --no-cache", first=unless_there("simulated", SIMULATE)),
    command("evaluate data/attacks/labels.csv --no-cache"),
    command("evaluate data/ordinary/labels.csv --no-cache"),
    command(TRAIN),
    command("export run --out cic.bundle", first=unless_there("run", TRAIN)),
    command(IMPORT, "eve.json"),
    command(BACKUP, first=unless_there("hub", IMPORT)),
    command(
        "hub restore backup --data restored", first=unless_there("hub", IMPORT) + ";" + unless_there("backup", BACKUP)
    ),
]
