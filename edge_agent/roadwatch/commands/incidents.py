import argparse
import json

from roadwatch.control import NotRunningError, ask
from roadwatch.install.paths import add_root_option


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("incident", nargs="?", metavar="INCIDENT", help="the id of one to show in full, or its start")
    parser.add_argument("--json", action="store_true", help="print each one's latest alert, as an EVE line")
    add_root_option(parser)


def run(args: argparse.Namespace) -> int:
    try:
        report = ask(args.layout.socket, "incidents", seconds=15, incident=args.incident)
    except NotRunningError:
        from roadwatch.service.incidents.history import FILE_NAME, incident_report, read_history

        if not (path := args.layout.state / FILE_NAME).exists():
            raise
        report = incident_report(list(read_history(path).values()), args.incident, args.layout) | {"dismissals": []}
    if args.json:
        print("".join(f"{json.dumps(alert)}\n" for alert in report["alerts"]), end="")
    else:
        from roadwatch.outputs.text.incident_text import incident_text, incidents_text

        print(incidents_text(report) if args.incident is None else incident_text(report))
    return 0
