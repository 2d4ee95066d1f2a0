"""Where the service keeps things. docs/operate/install.md says who owns each."""

import argparse
from pathlib import Path

UNIT = "roadwatch.service"
ROLLOUT_SOCKET, ROLLOUT_UNIT = "roadwatch-rollout.socket", "roadwatch-rollout@.service"
STATE_MODE = 0o710  # the group may pass through it to the evidence, and can read nothing else there
ENVIRONMENT = Path("/opt/roadwatch")


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.is_system = root == Path("/")
        self.config = root / "etc/roadwatch/roadwatch.toml"
        self.keys = root / "etc/roadwatch/trusted-keys"
        self.bundles = root / "var/lib/roadwatch-bundles"  # not under `state`, whose owner could swap it for another
        self.state = root / "var/lib/roadwatch"
        self.last_good_config = self.state / "last-good.toml"
        self.running_mark = self.state / "running"  # left behind by a power cut, a kill or a crash
        self.sample = self.state / "sample"
        self.evidence = self.state / "evidence"
        self.site = self.state / "site"
        self.logs = root / "var/log/roadwatch"
        self.socket = root / "run/roadwatch/control"
        self.rollout_socket = root / "run" / ROLLOUT_SOCKET
        self.unit = root / "etc/systemd/system" / UNIT
        self.units = [self.unit.with_name(name) for name in (UNIT, ROLLOUT_SOCKET, ROLLOUT_UNIT)]
        self.enabling_link = root / "etc/systemd/system/multi-user.target.wants" / UNIT
        self.account = root / "etc/sysusers.d/roadwatch.conf"

    @property
    def existing_config(self) -> Path | None:
        return self.config if self.config.exists() else None


SYSTEM = Layout(Path("/"))


def add_root_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root",
        dest="layout",
        type=lambda text: Layout(Path(text).resolve()),
        default=SYSTEM,
        metavar="DIR",
        help="find /etc, /run and /var under DIR",
    )
