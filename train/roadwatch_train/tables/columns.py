"""One name for each column, however a table spells it. CICFlowMeter's columns take their ACI-IoT-2023 names."""

import re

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


def each(*patterns: str) -> tuple[str, ...]:
    """`<>` stands for both directions, and `*` for the four statistics."""
    names = (
        pattern.replace("<>", direction).replace("*", statistic)
        for pattern in patterns
        for direction in ("Fwd", "Bwd")
        for statistic in ("Mean", "Std", "Max", "Min")
    )
    return tuple(dict.fromkeys(names))


CIC_GROUPS = {
    "protocol": ("Protocol", "ICMP Code", "ICMP Type"),
    "duration": (DURATION, "Total TCP Flow Time"),
    "packet counts": ("Total Fwd Packet", "Total Bwd packets", "Down/Up Ratio", "Fwd Act Data Pkts"),
    "sizes": each(
        *("Total Length of <> Packet", "<> Packet Length *", "Packet Length *", "Packet Length Variance"),
        *("Average Packet Size", "<> Segment Size Avg"),
    ),
    "rates": each("Flow Bytes/s", "Flow Packets/s", "<> Packets/s"),
    "gaps": each("Flow IAT *", "<> IAT Total", "<> IAT *"),
    "flags": (
        *each("<> PSH Flags", "<> URG Flags", "<> RST Flags"),
        *(f"{flag} Flag Count" for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWR", "ECE")),
    ),
    "headers and windows": each("<> Header Length", "Fwd Seg Size Min", "FWD Init Win Bytes", "Bwd Init Win Bytes"),
    "bulks": each("<> Bytes/Bulk Avg", "<> Packet/Bulk Avg", "<> Bulk Rate Avg"),
    "subflows": each("Subflow <> Packets", "Subflow <> Bytes"),
    "active and idle": each("Active *", "Idle *"),
}
CIC_FEATURES = {name: group for group, names in CIC_GROUPS.items() for name in names}
OWN_FEATURES = {feature.name: feature.scope for feature in FEATURES}

# The tables differ in abbreviations and word order, so a name is known by its set of words.
_SAME_WORD = {
    **{"source": "src", "destination": "dst", "dest": "dst", "forward": "fwd", "backward": "bwd"},
    **{"packets": "packet", "pkts": "packet", "pkt": "packet", "byts": "bytes", "len": "length", "tot": "total"},
    **{"cnt": "count", "var": "variance", "average": "avg", "segment": "seg", "blk": "bulk", "b": "bulk"},
    **{"cwe": "cwr", "class": "label", "start": "timestamp"},
}
_ABBREVIATED = {"TotLen Fwd Pkts": "Total Length of Fwd Packet", "TotLen Bwd Pkts": "Total Length of Bwd Packet"}


def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))


def _key(name: str) -> tuple[str, ...]:
    return tuple(sorted(_SAME_WORD.get(word, word) for word in words(name)))


_SHARED = {_key(name): name for name in (LABEL, TIME, *ADDRESSES, *PORTS, *UNUSED)}
_CIC = (
    _SHARED | {_key(name): name for name in CIC_FEATURES} | {_key(short): full for short, full in _ABBREVIATED.items()}
)
_OWN = {words(name): name for name in OWN_FEATURES}


def standard_names(header: list[str]) -> list[str]:
    """A name that no dialect has stays as it is."""
    own = [_OWN.get(words(name)) or _SHARED.get(_key(name)) for name in header]
    # pandas marks the second copy of a column with `.1`.
    cic = [_CIC.get(_key(name.strip().removesuffix(".1"))) for name in header]
    known = max(cic, own, key=lambda names: sum(name is not None for name in names))
    return [standard or name.strip() for standard, name in zip(known, header, strict=True)]
