"""How much a bundle may cost a unit."""

from roadwatch.base.budgets import BUDGETS, MEMORY_ALLOWANCE_MIB
from roadwatch.bench.checks import WORKSTATION_MARGIN
from roadwatch.models.bundle import MAX_BYTES

Costs = dict[str, float]

# Export runs on a workstation, so the times are a unit's over the margin of `bench`.
LIMITS: Costs = {
    "file_kib": MAX_BYTES / 1024,
    "load_mib": BUDGETS.memory_mib - MEMORY_ALLOWANCE_MIB["runtime"],  # the meter's tables come afterwards
    "kept_mib": MEMORY_ALLOWANCE_MIB["models"],
    "row_ms": BUDGETS.row_latency_ms / WORKSTATION_MARGIN,
    "reasons_ms": BUDGETS.alert_latency_ms / WORKSTATION_MARGIN,
}
