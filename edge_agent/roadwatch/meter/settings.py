"""What shapes the meter: rules that a bundle fixes, and limits that a unit may choose."""

from dataclasses import dataclass, fields
from typing import ClassVar

from roadwatch.base.setting import setting, whole

LONGEST_SILENCE = 1800  # seconds; the meter's clock skips the rest of one, as clock.pxd says
LONGEST_SPAN = LONGEST_SILENCE // 2

# CICFlowMeter as it was in February 2018, from June 2020, and in the fork of 2022.
NATIVE, CIC_LEGACY, CIC_2020, CIC_FIXED = DIALECTS = "roadwatch", "cic-legacy", "cic-2020", "cic-fixed"
NO_METER = "table"  # in a bundle that scores only tables, since the meter lacks its columns


@dataclass(frozen=True)
class FlowRules:
    """All that gives a feature its meaning, so a model must run under the rules it was trained with.

    Times are seconds.
    """

    burst_window: float = 1.0
    recent_window: float = 10.0
    long_window: float = 300.0
    idle_timeout: float = 120.0
    unproven_timeout: float = 30.0  # for a flow of a few packets that has not become a conversation
    linger: float = 5.0  # a closed connection still takes its last acknowledgements
    first_row: float = 0.25  # late enough for most answers to have come
    # A flow's next row comes once its age or its packets have grown by this factor, within the bounds below.
    row_growth: int = 4
    min_row_gap: float = 2.0
    max_row_gap: float = 15.0
    min_row_packets: int = 32
    max_row_packets: int = 256
    # In CICFlowMeter's dialects a flow has one row, as it ends, and the times and counts above do not shape it.
    dialect: str = NATIVE
    lone_packets: bool = True  # whether cic-fixed gives a row for a flow of one packet, as the other two never do

    link_rows: bool = False  # IPv6 neighbour discovery also has rows like ARP's, and DHCP has its own as often
    hours_window: ClassVar[float] = 4 * 3600

    def __post_init__(self) -> None:
        if self.dialect not in (*DIALECTS, NO_METER):
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}")
        if not (isinstance(self.lone_packets, bool) and isinstance(self.link_rows, bool)):
            raise ValueError("lone_packets and link_rows must be true or false")
        for field in (field for field in fields(self) if field.type in (int, float)):
            value = getattr(self, field.name)
            low, high = (1, 1 << 20) if field.type is int else (0.001, LONGEST_SPAN)
            if not (isinstance(value, (int, field.type)) and low <= value <= high):  # type: ignore[arg-type]
                raise ValueError(f"{field.name} must be from {low} to {high}")


@dataclass(frozen=True)
class MeterLimits:
    """Table sizes in entries, and rates per second of packet time.

    The ranges are the configuration file's, whose largest tables fit the service's memory cap. Python may go beyond.
    """

    flows: int = setting(16_384, whole(1024, 65_536), "How many flows are tracked at once.")
    hosts: int = setting(3_072, whole(256, 16_384), "The entries in each table of sources, targets, pairs or services.")
    rows_per_second: int = setting(2_000, whole(100, 50_000), "How many rows are scored. The rest are counted as shed.")
    rows_per_second_each: int = setting(20, whole(5, 1000), "The same, for any one source, target, pair or service.")
    newcomers_per_second: int = setting(200, whole(10, 10_000), "How many of a target's new sources get windows.")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 4 <= value <= 1_000_000:
                raise ValueError(f"{name} must be from 4 to 1,000,000")
