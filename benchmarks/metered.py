"""What a quiet unit costs on a metered link, and how soon a dead one is noticed. It takes 16 minutes, nearly all idle.

Run it as root with `make bench-metered`. It exits 1 on a miss. A real agent talks to
Mosquitto over TLS, with certificates at both ends, and the kernel counts the bytes on its link in both directions.
"""

import sys
import time

from roadwatch import wire
from roadwatch.base.allowance import DAY
from roadwatch.outputs.hub import metered
from support.lab import Lab, wait_for
from support.live_fleet import Centre, bytes_on_the_wire

DAILY_BUDGET, NOTICE_SECONDS = 300_000, 300
SIGNS_OF_LIFE = 3  # that are measured
SETTLING_SECONDS = 5  # for the last acknowledgement


def main() -> int:
    with Lab() as lab:
        centre = Centre(lab, ["bus", "plain"])
        centre.start_hub()
        unit, plain = centre.add_unit("bus", mqtt="metered = true").start(), centre.add_unit("plain").start()
        time.sleep(SETTLING_SECONDS)
        start = bytes_on_the_wire(unit.host)
        unit.reload("position = [52.37, 4.89]\n" + unit.config.read_text())  # which is worth a heartbeat
        time.sleep(SETTLING_SECONDS)
        heartbeat = bytes_on_the_wire(unit.host) - start
        assert centre.listed("latitude")["bus"]

        before = [bytes_on_the_wire(one.host) for one in (unit, plain)]
        time.sleep(seconds := SIGNS_OF_LIFE * wire.ALIVE_SECONDS)  # and so just past the last of them
        idle, unmetered = (
            (bytes_on_the_wire(one.host) - count) * DAY / seconds
            for one, count in zip((unit, plain), before, strict=True)
        )
        assert centre.listed("state")["bus"] == "healthy"

        # The worst case: the power goes just after a sign of life, and nothing tells the broker.
        centre.host.ip("link set bus down")
        unit.process.kill()
        cut = time.monotonic()
        wait_for(lambda: time.sleep(1) or centre.listed("state")["bus"] == "silent", 2 * NOTICE_SECONDS)
        noticed = time.monotonic() - cut + SETTLING_SECONDS

    heartbeats = heartbeat * DAY / metered.HEARTBEAT_SECONDS
    quiet = start + heartbeats + idle
    for_hub = metered.DAILY_BYTES["sightings"] + metered.DAILY_BYTES["inventory"]
    print(f"one start, with the handshake and the first heartbeat  {start:>9,} bytes")
    print(f"heartbeats, of {heartbeat:,} bytes each                        {heartbeats:>9,.0f} bytes a day")
    print(f"signs of life and keep-alives                          {idle:>9,.0f} bytes a day")
    print(f"a quiet unit                                           {quiet:>9,.0f} bytes a day")
    print(f"with all the sightings and inventory that it may send  {quiet + for_hub:>9,.0f} bytes a day")
    print(f"a quiet unit without `metered`                         {unmetered:>9,.0f} bytes a day")
    print(f"a dead unit was silent at the hub after {noticed:.0f} s")
    return int(quiet + for_hub >= DAILY_BUDGET or noticed > NOTICE_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
