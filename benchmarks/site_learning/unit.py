"""A unit in a test: a detector that learns, saves its state each hour, and may be restarted, killed or updated."""

import io
import json
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from roadwatch.decode.packet import SECOND, Packets
from roadwatch.detector import Detector
from roadwatch.incidents.classes import ANOMALY, OF_THE_INVENTORY
from roadwatch.meter.settings import MeterLimits
from roadwatch.models.bundle import DEFAULT_BUNDLE, Bundle, load_bundle, parse_bundle
from roadwatch.site.folder import SiteFolder
from roadwatch.site.state import SiteState

HOUR = 3600 * SECOND
LEARNT = ANOMALY, *OF_THE_INVENTORY
UPDATE_AT, KILL_AT = 20 * HOUR, 31 * HOUR + HOUR * 5 // 6  # the kill loses 50 minutes

packaged = cache(load_bundle)


@cache
def another_bundle() -> Bundle:
    """The packaged models, with another threshold and so another id."""
    content = io.BytesIO()
    with zipfile.ZipFile(DEFAULT_BUNDLE) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            member = old.read(name)
            if name == "manifest.json":
                manifest = json.loads(member)
                manifest["thresholds"]["alert"] += 0.001
                member = json.dumps(manifest).encode()
            new.writestr(name, member)
    return parse_bundle(content.getvalue(), "another bundle")


def opened_by_learning(alerts: list[dict]) -> list[dict]:
    """The first alert of each incident."""
    learnt = [alert for alert in alerts if alert["roadwatch"]["class"] in LEARNT]
    return list({alert["roadwatch"]["incident"]: alert for alert in reversed(learnt)}.values())[::-1]


def judged_from(state: SiteState, packets: Packets, bundle: Bundle) -> list[dict]:
    """As `replay --site` would."""
    detector = Detector(bundle, host="")
    assert not detector.site.start(state, bridges_gaps=True)
    return opened_by_learning(detector.feed_packets(packets) + detector.finish())


class Unit:
    def __init__(self, folder: Path, start: int, *, is_disturbed: bool, bridges_gaps: bool = False) -> None:
        """One that `is_disturbed` has its bundle updated and is killed while it learns. `start` is a packet time."""
        self.alerts: list[dict] = []
        self.bundle, self.folder, self._bridges_gaps = packaged(), SiteFolder(folder), bridges_gaps
        self.events = {start + UPDATE_AT: self.update, start + KILL_AT: self.start} if is_disturbed else {}
        self._save_due = start + HOUR
        self.start()

    def start(self) -> None:
        self.detector = Detector(self.bundle, host="")
        self.folder.path.mkdir(exist_ok=True)
        assert not self.folder.load(lambda state: self.detector.site.start(state, bridges_gaps=self._bridges_gaps))

    def save(self) -> None:
        self.folder.save(self.detector.site.saved())

    def reboot(self) -> None:
        self.alerts += self.detector.finish()
        self.save()
        self.start()

    def update(self) -> None:
        """Other limits make it replace its meter too, as other rules would."""
        self.bundle = another_bundle()
        limits = MeterLimits(flows=MeterLimits().flows - 1)
        self.alerts += self.detector.reconfigure(self.bundle, host="", limits=limits)

    def feed(self, packets: Packets) -> None:
        while len(packets):
            due = min([self._save_due, *self.events])
            before, packets = np.split(packets, [np.searchsorted(packets["time"], due)])
            self.alerts += self.detector.feed_packets(before)
            if len(packets) and due in self.events:
                self.events.pop(due)()
            elif len(packets):
                self._save_due = max(due, int(packets["time"][0]) - HOUR) + HOUR
                self.save()
