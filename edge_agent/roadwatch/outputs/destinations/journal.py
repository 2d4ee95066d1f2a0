"""Events on standard output: an entry each in the journal, or else as `replay` prints them."""

import json
from collections.abc import Callable, Sequence

from roadwatch.base.text import printable
from roadwatch.config.settings import Journal
from roadwatch.events import Event
from roadwatch.outputs.console import STDOUT, is_journal, severity, write_line
from roadwatch.outputs.delivery import Destination, OutputContext
from roadwatch.outputs.long_events import fitted_lines
from roadwatch.outputs.text.terminal import Renderer, TextRenderer, headline


def create(settings: Journal, context: OutputContext) -> Destination:
    return Console(context.style, context.on_stdout_closed)


def one_line(event: Event) -> str:
    if event["event_type"] == "stats":
        stats = event["stats"]
        return printable(
            f"{'; '.join(stats['health']['problems']) or 'healthy'}: {stats['decoder']['pkts']:,} packets, "
            f"{stats['capture']['kernel_drops']:,} dropped, open incidents: {stats['incidents']['open']:,}"
        )
    details = event["roadwatch"]
    reasons = "".join(f"; {reason['text']}" for reason in details["reasons"])
    state = f"{details['state']} ({details['closed_by']})" if "closed_by" in details else details["state"]
    return printable(
        f"incident {details['incident']} {state}: {headline(event)}, confidence {details['confidence']:.0%}{reasons}"
    )


class Console(Destination):
    def __init__(self, style: str, on_closed: Callable[[], None]) -> None:
        self._style = style
        self._on_closed = on_closed
        self._journal = self.is_on_disk = is_journal(STDOUT)
        self._render: Renderer = TextRenderer()

    def deliver(self, lines: Sequence[str]) -> None:
        # The journal may pass its entries on to syslog. The text of a heartbeat is the same for all its parts.
        parts = fitted_lines(lines[0]) if self._journal else lines
        for line in parts if self._style == "eve" else parts[:1]:
            self._print(line)

    def _print(self, line: str) -> None:
        event = json.loads(line)
        if self._style == "eve":
            text = line
        else:
            text = one_line(event) if self._journal or event["event_type"] == "stats" else self._render(event)
        try:
            if text:
                write_line(STDOUT, f"<{severity(event)}>{text}" if self._journal else text)
        except BrokenPipeError:
            self._on_closed()
