"""When traces are a campaign. docs/hub/campaigns.md gives the rules in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from roadwatch_hub.campaigns.traces import MOMENT, Trace, is_private_key
from roadwatch_hub.values import DAY

PAUSE = DAY  # the longest within a campaign of one attacker or prefix

# The fewest units:
ONE_ATTACKER = 2  # with an incident of the same attacker
ONE_PREFIX = 3
SIGHTED, SIGHTED_IN_A_SMALL_FLEET = 10, 3
AT_ONE_MOMENT = 3
FLEET_PER_MOMENT = 500  # units, for each further one. A large fleet has more coincidences.


def runs(traces: Sequence[Trace]) -> Iterator[list[Trace]]:
    """Splits one key's traces, which are in order of their start, at each long pause."""
    run: list[Trace] = []
    reach = 0.0
    for trace in traces:
        if run and trace.first_seen > reach:
            yield run
            run = []
        run.append(trace)
        reach = max(reach, trace.last_seen + PAUSE)
    if run:
        yield run


def is_campaign(key: str, run: Sequence[Trace], fleet: int) -> bool:
    if len(run) < ONE_ATTACKER:
        return False
    incidents = [trace for trace in run if trace.incident is not None]
    needed = ONE_ATTACKER if _shares_an_attacker(incidents) else ONE_PREFIX
    needed_sightings = max(SIGHTED_IN_A_SMALL_FLEET, min(SIGHTED, fleet // 2))
    return _spread(key, incidents) >= needed or _spread(key, run) >= needed_sightings


def first_of_moment(traces: Sequence[Trace], fleet: int) -> int | None:
    """Where enough units first began within one moment. The traces are of one class, in order of their start."""
    units: Counter[str] = Counter()
    first = 0
    for trace in traces:
        units[trace.unit] += 1
        while trace.first_seen - traces[first].first_seen > MOMENT:
            units -= Counter([traces[first].unit])
            first += 1
        if len(units) >= AT_ONE_MOMENT + fleet // FLEET_PER_MOMENT:
            return first
    return None


def _shares_an_attacker(incidents: Sequence[Trace]) -> bool:
    units = Counter(source for source, _ in {(trace.source, trace.unit) for trace in incidents})
    return max(units.values(), default=0) >= ONE_ATTACKER


def _spread(key: str, traces: Sequence[Trace]) -> int:
    """Sites whose victims have the same private address are copies of one plan, and so may their attackers be."""
    units = len({trace.unit for trace in traces})
    return min(units, len({trace.target for trace in traces})) if is_private_key(key) else units
