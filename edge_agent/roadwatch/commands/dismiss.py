import argparse
import re

from roadwatch.base.text import duration_text, printable
from roadwatch.control import ask
from roadwatch.install.paths import add_root_option

UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
MOST_DAYS = 366


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("incident", metavar="INCIDENT", help="its id from `roadwatch incidents`, or the start of that")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--for", dest="duration", type=_seconds, metavar="DURATION", help="such as 90m, 12h, 30d or 2w")
    action.add_argument("--undo", action="store_true", help="end its dismissal now")
    add_root_option(parser)


def run(args: argparse.Namespace) -> int:
    from roadwatch.outputs.text.incident_text import dismissal_text
    from roadwatch.outputs.text.terminal import headline

    if args.undo:
        print(f"No longer dismissed: {headline(ask(args.layout.socket, 'undo', incident=args.incident)['alert'])}")
        return 0
    dismissal = ask(args.layout.socket, "dismiss", incident=args.incident, duration=args.duration)
    incident, table = printable(dismissal["incident"]), dismissal["declaration"]
    print(f"Dismissed for {duration_text(args.duration)}: {headline(dismissal['alert'])}\n")
    print(f"{dismissal_text(dismissal)}\n")
    if table and "to" not in table and "ports" in table:
        print("Its targets were too many to list, so it covers any host.")
    if others := [one for one in dismissal["replaces"] if one != dismissal["incident"]]:
        print(printable(f"It takes the place of the dismissal of {', '.join(others)}."))
    print(f"To end it sooner: roadwatch dismiss {incident} --undo")
    return 0


def _seconds(text: str) -> float:
    match = re.fullmatch(rf"([0-9]{{1,9}}(?:\.[0-9]+)?) ?({'|'.join(UNITS)})", text)
    if not match:
        raise argparse.ArgumentTypeError("must be a number and s, m, h, d or w, such as 30d")
    if not 1 <= (seconds := float(match[1]) * UNITS[match[2]]) <= MOST_DAYS * UNITS["d"]:
        raise argparse.ArgumentTypeError(
            f"must be from 1s to {MOST_DAYS}d; declare what is to last in the configuration"
        )
    return seconds
