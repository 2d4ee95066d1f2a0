"""The kinds of flow table. Columns of the same name mean different things in each, so they are never mixed."""

from dataclasses import asdict, dataclass, replace
from datetime import date

from roadwatch.meter.cic.features import CIC_GROUPS, each
from roadwatch.meter.dialects import FORK_ONLY
from roadwatch.meter.features import DEFINITION_VERSION
from roadwatch.meter.settings import CIC_2020, CIC_FIXED, CIC_LEGACY, NATIVE, FlowRules
from roadwatch.tables.columns import CIC_COLUMNS, DURATION, OWN_COLUMNS, plain_name, standard_names, words
from roadwatch_train.data.dataset import Json, Role

LEAST_FEATURES = 8  # a row that names this many is a header

# These count Ethernet padding as payload in some tables, which depends on the link and the point of capture.
_PADDED = (*CIC_GROUPS["sizes"], "Flow Bytes/s", "Fwd Act Data Pkts", *each("Subflow <> Bytes"))
# From July 2023 the fork has these, and other meanings for the backward window and for subflows.
_LATER_FORK = ("Bwd Act Data Pkts", "Bwd Seg Size Min", "Total TCP Retrans. Count", "Total Connection Flow Time")
_BULKS, _IDLE = CIC_GROUPS["bulks"], each("Idle *")


@dataclass(frozen=True)
class Dialect:
    name: str
    title: str
    flow_cutting: str | None  # the meter's dialect that gives such rows, if one does
    recorded: tuple[date, date] | None = None  # the published table's first and last day
    zone: int = 0  # hours east of UTC, where it was recorded
    clock_in_utc: bool = False
    written_by_meter: bool = False
    twelve_hours: bool = False  # with no AM or PM
    unmetered: tuple[str, ...] = ()
    clock_columns: tuple[str, ...] = ()
    credit: str = ""
    duration: tuple[str, int] = DURATION, 1  # its column, and the microseconds in its unit
    # The rest are for the tables of other meters than roadwatch's and CICFlowMeter, and are plain names.
    is_foreign: bool = False
    signs: tuple[str, ...] = ()  # columns that show a header to be of this dialect
    details: tuple[str, ...] = ()  # columns that name the attack, where the label only says that there is one
    identifiers: tuple[str, ...] = ()  # those whose names do not show it
    texts: tuple[str, ...] = ()  # known to be measured, however well they tell attacks

    def role(self, feature: str) -> Role:
        if feature in self.clock_columns:
            return Role.CLOCK
        return Role.UNMETERED if feature in self.unmetered else Role.METERED

    def source(self, kind: str, *, lone_packets: bool = True) -> Json:
        """What a model carries along to keep its columns' meaning. `rules` are the meter's for such rows, if any."""
        cutting = self.flow_cutting
        return {
            "kind": kind,
            "dialect": self.name,
            "title": "labelled captures" if kind == "captures" else self.title,
            "credit": self.credit,
            "is_foreign": self.is_foreign,
            "flow_cutting": cutting,
            "answers_at_flow_end": kind == "tables",
            "feature_version": DEFINITION_VERSION,
            "rules": asdict(FlowRules(dialect=cutting, lone_packets=lone_packets)) if cutting else None,
        }


_CIC = "Canadian Institute for Cybersecurity (Sharafaldin et al., 2018)"
_JULY_2017 = date(2017, 7, 3), date(2017, 7, 7)

OWN = Dialect(
    "roadwatch", "roadwatch flows", NATIVE, clock_in_utc=True, written_by_meter=True, duration=("flow_duration", 10**6)
)
OWN_AS_CIC = {
    cutting: Dialect(
        f"roadwatch-{cutting}", f"roadwatch flows in {cutting}", cutting, clock_in_utc=True, written_by_meter=True
    )
    for cutting in (CIC_LEGACY, CIC_2020, CIC_FIXED)
}
ACI = Dialect(
    *("aci-iot-2023", "ACI-IoT-2023", CIC_2020, (date(2023, 10, 30), date(2023, 11, 3)), -4),
    unmetered=(*_PADDED, *_BULKS),
    clock_columns=_IDLE,
    credit="the authors of ACI-IoT-2023",
)
CIC_2017 = Dialect(
    *("cic2017", "CIC-IDS2017 (original)", CIC_LEGACY, _JULY_2017, -3),
    twelve_hours=True,
    unmetered=(*_PADDED, *_BULKS, *each("<> Header Length"), "Fwd Seg Size Min"),
    credit=_CIC,
)
CIC_2018 = Dialect(
    *("cic2018", "CSE-CIC-IDS2018", CIC_LEGACY, (date(2018, 2, 14), date(2018, 3, 2)), -4),
    twelve_hours=True,
    unmetered=_BULKS,
    credit=f"Communications Security Establishment and {_CIC}",
)
IMPROVED = Dialect(
    *("cic2017-improved", "CIC-IDS2017 (improved)", CIC_FIXED, _JULY_2017, -3),
    clock_in_utc=True,
    credit=f"{_CIC}; extracted and labelled anew by Engelen, Liu and colleagues",
)
# Builds that write the same header cut flows differently, and some put the time in the idle columns.
UNKNOWN_BUILD = Dialect("cicflowmeter", "CICFlowMeter (unknown build)", None, clock_columns=_IDLE)

OTHER = Dialect("other", "a labelled table", None, is_foreign=True, duration=("", 0))
FOREIGN = (
    replace(
        OTHER,
        name="unsw-nb15",
        title="UNSW-NB15",
        credit="UNSW Canberra (Moustafa and Slay, 2015)",
        duration=("dur", 10**6),
        signs=("sbytes", "dbytes", "sttl", "ct state ttl"),
        details=("attack cat",),
        identifiers=("ltime", "stcpb", "dtcpb"),  # the end, and the first sequence numbers
        texts=("proto", "service", "state"),
    ),
    replace(
        OTHER,
        name="netflow",
        title="NetFlow, in the form of the NF data sets",
        duration=("flow duration milliseconds", 1000),
        signs=("in bytes", "in pkts", "out bytes", "out pkts"),
        details=("attack",),
        identifiers=("flow end milliseconds",),
    ),
    replace(
        OTHER,
        name="ciciot2023",
        title="CICIoT2023",
        credit="Canadian Institute for Cybersecurity",
        signs=("header length", "protocol type", "syn flag number", "tot size"),
    ),
    replace(
        OTHER,
        name="zeek",
        title="Zeek's conn.log",
        duration=("duration", 10**6),
        signs=("conn state", "orig pkts", "resp pkts"),
        details=("detailed label", "det label"),
        identifiers=("tunnel parents",),
        texts=("proto", "service", "conn state", "history", "local orig", "local resp"),
    ),
)


def is_header(names: list[str]) -> bool:
    """Of roadwatch's or CICFlowMeter's, from its standard names."""
    return sum(name in CIC_COLUMNS or name in OWN_COLUMNS for name in names) >= LEAST_FEATURES


def recognise(header: list[str]) -> Dialect:
    names, spelt, plain = standard_names(header), set(map(words, header)), set(map(plain_name, header))
    if not is_header(names):
        return next((dialect for dialect in FOREIGN if plain.issuperset(dialect.signs)), OTHER)
    if any(name in OWN_COLUMNS for name in names):
        return OWN
    if "fwd_payload_bytes" in names:
        return _written_by_meter(set(names))
    if spelt & set(map(words, _LATER_FORK)):
        return UNKNOWN_BUILD
    if {*FORK_ONLY, "Attempted Category"} & set(names):
        return IMPROVED
    if spelt & {words(name) for name in ("Tot Fwd Pkts", "Fwd Pkt Len Max", "Init Fwd Win Byts")}:
        return CIC_2018
    if spelt & {words(name) for name in ("Total Backward Packets", "Max Packet Length", "Init_Win_bytes_forward")}:
        return CIC_2017
    return ACI if "Connection Type" in names else UNKNOWN_BUILD


def _written_by_meter(names: set[str]) -> Dialect:
    """Each dialect of `roadwatch flows` has columns that the others lack."""
    if names.intersection(FORK_ONLY):
        return OWN_AS_CIC[CIC_FIXED]
    has_bulks, has_idle = (bool(names.intersection(group)) for group in (_BULKS, _IDLE))
    return UNKNOWN_BUILD if has_bulks == has_idle else OWN_AS_CIC[CIC_2020 if has_bulks else CIC_LEGACY]
