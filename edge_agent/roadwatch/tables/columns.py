"""One name for each column, however a table spells it. CICFlowMeter's columns take their ACI-IoT-2023 names."""

import re

from roadwatch.meter.cic.features import CIC_GROUPS
from roadwatch.meter.features import FEATURES

LABEL, TIME, DURATION, ROW_ID = "Label", "Timestamp", "Flow Duration", "id"
SRC_IP, DST_IP, SRC_PORT, DST_PORT = "Src IP", "Dst IP", "Src Port", "Dst Port"
ADDRESSES, PORTS = (SRC_IP, DST_IP), (SRC_PORT, DST_PORT)
# Read only to be reported.
UNUSED = {
    ROW_ID: "identifies a flow",
    "Flow ID": "identifies a flow",
    "Connection Type": "identifies the sniffer",
    "Attempted Category": "is derived from the label",
    **dict.fromkeys(
        ("proto", "fwd_packets", "bwd_packets", "fwd_payload_bytes", "bwd_payload_bytes"),
        "describes the flow to a reader; the features say the same",
    ),
}

# Each gives a column's group.
CIC_COLUMNS = {name: group for group, names in CIC_GROUPS.items() for name in names}
OWN_COLUMNS = {feature.name: feature.scope for feature in FEATURES}

# The tables differ in abbreviations and word order, so a name is known by its set of words.
_SAME_WORD = {
    **{"source": "src", "destination": "dst", "dest": "dst", "forward": "fwd", "backward": "bwd"},
    **{"packets": "packet", "pkts": "packet", "pkt": "packet", "byts": "bytes", "len": "length", "tot": "total"},
    **{"cnt": "count", "var": "variance", "average": "avg", "segment": "seg", "blk": "bulk", "b": "bulk"},
    **{"cwe": "cwr", "class": "label", "start": "timestamp"},
}
_ABBREVIATED = {"TotLen Fwd Pkts": "Total Length of Fwd Packet", "TotLen Bwd Pkts": "Total Length of Bwd Packet"}
# What other meters call the columns that say whose flow a row is: UNSW-NB15, the NF sets, Zeek, and Argus.
_IDENTIFYING = {
    SRC_IP: ("srcip", "ipv4 src addr", "id orig h", "saddr", "srcaddr", "src addr", "ip src"),
    SRC_PORT: ("sport", "l4 src port", "id orig p"),
    DST_IP: ("dstip", "ipv4 dst addr", "id resp h", "daddr", "dstaddr", "dst addr", "ip dst"),
    DST_PORT: ("dsport", "l4 dst port", "id resp p", "dport"),
    TIME: ("stime", "flow start milliseconds", "ts", "starttime", "start time", "datetime"),
}
_AS_IN_EVENTS = {SRC_IP: "src_ip", SRC_PORT: "src_port", DST_IP: "dest_ip", DST_PORT: "dest_port", TIME: "start"}


def plain_name(name: str) -> str:
    """The same whatever the letter case, and whatever parts the words."""
    return " ".join(re.split(r"[\s_.-]+", name.casefold())).strip()


def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))


def _key(name: str) -> tuple[str, ...]:
    return tuple(sorted(_SAME_WORD.get(word, word) for word in words(name)))


_SHARED = {_key(name): name for name in (LABEL, TIME, *ADDRESSES, *PORTS, *UNUSED)}
_CIC = (
    _SHARED | {_key(name): name for name in CIC_COLUMNS} | {_key(short): full for short, full in _ABBREVIATED.items()}
)
_OWN = {words(name): name for name in OWN_COLUMNS}


def standard_names(header: list[str]) -> list[str]:
    """A name that no dialect has stays as it is."""
    own = [_OWN.get(words(name)) or _SHARED.get(_key(name)) for name in header]
    # pandas marks the second copy of a column with `.1`.
    cic = [_CIC.get(_key(name.strip().removesuffix(".1"))) for name in header]
    known = max(cic, own, key=lambda names: sum(name is not None for name in names))
    return [standard or name.strip() for standard, name in zip(known, header, strict=True)]


def identifying_names(header: list[str]) -> dict[str, int]:
    """The places of the addresses, ports and start, by their standard names, in any meter's table."""
    standard, plain = standard_names(header), [plain_name(cell) for cell in header]
    found = {
        name: [at for at in range(len(header)) if standard[at] == name or plain[at] in others]
        for name, others in _IDENTIFYING.items()
    }
    return {name: places[0] for name, places in found.items() if places}


def identifying_places(header: list[str]) -> dict[str, int]:
    """The same, by the names that `flows` and `score` write."""
    return {_AS_IN_EVENTS[name]: at for name, at in identifying_names(header).items()}
