"""The demo fleet's last five weeks, played against the hub with its clock turned back."""

from roadwatch.install.dates import dates_to_sign
from roadwatch.install.declarations import sign_declarations
from roadwatch.install.signatures import new_key, sign
from roadwatch.models.bundle import DEFAULT_BUNDLE
from roadwatch_hub.accounts import users
from roadwatch_hub.demo.town import SITES
from roadwatch_hub.demo.units import SimulatedUnits
from roadwatch_hub.evidence.fetching import send_requests
from roadwatch_hub.fleet import judging, mutes
from roadwatch_hub.fleet.incidents import list_incidents
from roadwatch_hub.fleet.models import IncidentFilter, NewMute, UnitChange, Verdict
from roadwatch_hub.fleet.units import change_units
from roadwatch_hub.folder import ADMIN
from roadwatch_hub.hub import Hub
from roadwatch_hub.rollouts import actions, messages, stages
from roadwatch_hub.rollouts.models import NewRollout
from roadwatch_hub.values import DAY, HOUR

MINUTE = 60
OPERATOR, VIEWER = "sam", "alex"
DECLARATIONS = (
    b'[[expected]]\nname = "fleet polling"\nfrom = ["198.51.100.10"]\nports = ["icmp"]\npackets_per_minute = 3000\n'
)


class Story:
    def __init__(self, hub: Hub, fleet: SimulatedUnits) -> None:
        self._hub, self._fleet, self._present = hub, fleet, hub.now()
        self._key = new_key()  # it is never saved, so no real unit can trust it

    def play(self) -> None:
        clock = self._hub.now
        try:
            self._set_up()
            self._earlier_weeks()
            self._this_week()
            self._today()
        finally:
            self._hub.now = clock

    def _set_up(self) -> None:
        self._go_to(days=36)
        self._hub.listening_since = self._hub.now()
        users.add_user(self._hub, ADMIN, OPERATOR, "operator")
        users.add_user(self._hub, ADMIN, VIEWER, "viewer")
        self._fleet.beat()
        self._fleet.learn_sites()
        for site in SITES:
            change_units(self._hub, ADMIN, [site.name], UnitChange(group=site.group, note=site.note))

    def _earlier_weeks(self) -> None:
        self._incident(29, "ring-04", "cabinet-guessing", "real", "Blocked at the firewall. No login succeeded.")
        self._incident(26, "airport-02", "cabinet-polling", "false", "This is the airport's own management server.")
        self._outage(24, "ring-11", hours=9)
        self._incident(21, "main-03", "v2x-flood", "real", "A lorry with a faulty radio. Its owner has been told.")
        self._go_to(days=19)
        self._fleet.leave("bus-105", in_good_order=True)
        self._roll_out_bundle()
        self._incident(15, "ring-09", "cabinet-flood", "real", "The carrier filtered it after ten minutes.")
        self._incident(12, "airport-02", "cabinet-polling", "false", "The management server again.")
        self._outage(10, "airport-05", hours=30)
        self._incident(8, "ring-16", "v2x-sybil", "real", "Counts from this junction were left out for the day.")

    def _this_week(self) -> None:
        self._go_to(days=6)
        self._roll_out_badly()
        self._incident(4, "ring-04", "cabinet-guessing", "real", "The same source as before. Blocked for good.")
        self._go_to(days=3)
        reason = "The airport's management server, until it is declared."
        mutes.add_mute(
            self._hub, OPERATOR, NewMute(group="Airport link", class_name="Ping Sweep", hours=720, reason=reason)
        )
        self._go_to(days=2.9)
        self._fleet.see("airport-02", "cabinet-polling")
        self._incident(1.1, "main-05", "cabinet-flood", "real", "It stopped by itself.")

    def _today(self) -> None:
        self._go_to(minutes=540)
        self._fleet.change("ring-13", is_blind=True)
        self._go_to(minutes=420)
        self._fleet.leave("bus-106", in_good_order=True)
        self._go_to(minutes=300)
        self._fleet.see("ring-07", "cabinet-guessing")
        self._go_to(minutes=288)
        judging.acknowledge(self._hub, OPERATOR, [self._latest()], "I am asking the contractor whether this is theirs.")
        self._go_to(minutes=190)
        self._fleet.change("main-02", problems=("interface eth1 is down",))
        for turn, site in enumerate(SITES[::2][:15]):
            self._go_to(minutes=150 - 6 * turn)
            self._fleet.see(site.name, "cabinet-thin-scan")
        self._go_to(minutes=52)
        self._fleet.leave("airport-04", in_good_order=False)
        for turn, unit in enumerate(("ring-01", "ring-02", "ring-03", "ring-05", "ring-06", "main-01")):
            self._go_to(minutes=45 - 6 * turn)
            self._fleet.see(unit, "cabinet-scan")
        self._go_to(minutes=10)
        self._start_rollout(sign_declarations(DECLARATIONS, "", self._key), NewRollout(group="Airport link", first=2))
        self._go_to(minutes=2)
        self._fleet.see("main-04", "cabinet-laptop", to_its_end=False)
        self._go_to(minutes=0)
        self._fleet.beat()

    def _go_to(self, days: float = 0, minutes: float = 0) -> None:
        """To so long before the present."""
        self._hub.now = lambda: self._present - days * DAY - minutes * MINUTE

    def _wait(self, seconds: float) -> None:
        self._go_to(minutes=(self._present - self._hub.now() - seconds) / MINUTE)

    def _latest(self) -> int:
        return list_incidents(self._hub, IncidentFilter(limit=1)).items[0].id

    def _incident(self, days: float, unit: str, scene: str, verdict: Verdict, comment: str) -> None:
        self._go_to(days=days)
        self._fleet.see(unit, scene)
        self._wait((5 + days) * MINUTE)
        judging.acknowledge(self._hub, OPERATOR, [self._latest()])
        self._wait(HOUR)
        judging.close(self._hub, OPERATOR, [self._latest()], verdict, comment)
        send_requests(self._hub)
        self._fleet.answer()

    def _outage(self, days: float, unit: str, hours: float) -> None:
        self._go_to(days=days)
        self._fleet.leave(unit, in_good_order=False)
        self._wait(hours * HOUR)
        self._fleet.change(unit, is_online=True)

    def _roll_out_bundle(self) -> None:
        content = DEFAULT_BUNDLE.read_bytes()
        signed = sign(content, self._key, dates_to_sign(content, "", renew=True).to_line())
        self._start_rollout(signed, NewRollout())
        for _ in range(4):
            self._wait(HOUR + MINUTE)
            self._advance_rollouts()

    def _roll_out_badly(self) -> None:
        """One of the first units turns unhealthy, and the hub rolls it back."""
        self._start_rollout(
            sign_declarations(DECLARATIONS, "", self._key), NewRollout(first_units=["ring-08", "main-06"])
        )
        self._wait(20 * MINUTE)
        self._fleet.change(
            "ring-08", problems=("the kernel dropped packets in the last 5 minutes (9,120 since the start)",)
        )
        self._advance_rollouts()
        self._wait(5 * MINUTE)
        self._fleet.change("ring-08", problems=())

    def _start_rollout(self, content: bytes, new: NewRollout) -> None:
        actions.start_rollout(self._hub, ADMIN, content, new)
        self._advance_rollouts()

    def _advance_rollouts(self) -> None:
        stages.advance(self._hub)
        messages.send_orders(self._hub)
        self._fleet.answer()
