"""What the judges of devices, servers, silences and connections share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from roadwatch.base.text import duration_text
from roadwatch.decode.packet import KIND_ARP, KIND_IP, Address
from roadwatch.incidents.attack_hosts import RecentAttackHosts
from roadwatch.meter.batch import Subject
from roadwatch.site.inventory.churn import Churn
from roadwatch.site.inventory.clock import SiteClock
from roadwatch.site.inventory.findings import NO_ROW, Findings
from roadwatch.site.inventory.listening.listener import Listener

NOBODY: Address = 0, 1  # ::1, which is on no link
UNUSED_MAC = 1 << 48


@dataclass
class Context:
    clock: SiteClock
    listener: Listener
    findings: Findings
    suppresses: Callable[[Subject, str], bool]  # by a declaration, or as the agent's own
    churn: Churn = field(default_factory=Churn)
    attacked: RecentAttackHosts = field(default_factory=RecentAttackHosts)

    def is_closed(self, part: int) -> bool:
        return self.clock.is_judging and not self.churn.is_open(part, self.clock.age)

    def has_attacked(self, since: int, address: Address = NOBODY, mac: int = UNUSED_MAC) -> bool:
        """Whether a recognised attack has come from this address or MAC since that age."""
        by_mac = self._touches(since, NOBODY, NOBODY, KIND_ARP, mac)
        return by_mac or self._touches(since, address, NOBODY, KIND_IP, mac)

    def is_in_attack(self, since: int, address: Address) -> bool:
        """As its victim or its attacker."""
        return self._touches(since, NOBODY, address, KIND_IP, UNUSED_MAC)

    def watched_text(self) -> str:
        return f"in {duration_text(self.clock.age)} of watching"

    def _touches(self, since: int, src: Address, dst: Address, kind: int, mac: int) -> bool:
        self.attacked.advance(self.clock.now)
        time = max(0, self.clock.time_at(since))
        if time > self.attacked.latest:
            return False
        return self.attacked.touches(NO_ROW._replace(time=time, src=src, dst=dst, kind=kind, mac=mac))
