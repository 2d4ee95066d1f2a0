"""To be accepted, a bundle must be faithful to its original, and inside a unit's budgets."""

from dataclasses import replace

import numpy as np

from roadwatch.models.manifest import PREFILTER, ROLE_WORDS
from roadwatch_export.bundle.pack import pack
from roadwatch_export.bundle.plan import Plan
from roadwatch_export.convert.variant import ModelVariant
from roadwatch_export.verify import costs
from roadwatch_export.verify.fidelity import Figures, class_sizes
from roadwatch_export.verify.limits import Costs
from roadwatch_export.verify.reduction import Reduction, Rejected


def accepted_bundle(plan: Plan, limits: Costs, *, keep_float: bool = False) -> bytes:
    """The least reduced bundle that passes, with its figures in its provenance. Otherwise raises Rejected."""
    reduction = Reduction(plan, keep_float=keep_float)
    if not np.any(reduction.assessment().answers[plan.rows.labels > 0]):
        raise Rejected(
            f"{plan.models[PREFILTER].name} finds none of the attacks at a usable rate of false positives", PREFILTER
        )
    while fault := costs.excess(cost := costs.measure(reduction.packed(), plan.rows.values), limits):
        larger_first = sorted(plan.models, key=lambda role: -len(reduction.variants[role].graph))
        if not any(map(reduction.step, larger_first)):
            role = larger_first[0]
            further = reduction.refusals.get(role, "there is no smaller form")
            model = _describe(plan, role, reduction.variants[role])
            raise Rejected(f"{fault}. The {ROLE_WORDS[role]} is {model}; {further}", role)
    return reduction.packed(_record(reduction, cost, limits))


def _record(reduction: Reduction, cost: Costs, limits: Costs) -> Figures:
    plan, (float_variants, in_float) = reduction.plan, reduction.in_float()
    float_cost = cost
    if any(float_variants[role].graph != reduction.variants[role].graph for role in plan.models):
        manifest = replace(plan.manifest, thresholds=in_float.thresholds)
        float_cost = costs.measure(pack(manifest, float_variants, plan.anomaly), plan.rows.values)
    models = {role: _describe(plan, role, reduction.variants[role]) for role in plan.models}
    return {
        "models": models | {"float": "; ".join(f"{ROLE_WORDS[role]}: {float_variants[role].how}" for role in models)},
        "original": reduction.original.figures,
        "before": in_float.figures | float_cost | _graphs_size(float_variants),
        "after": reduction.assessment().figures | cost | _graphs_size(reduction.variants),
        "limits": reduction.limits | limits,
        "rows": class_sizes(plan.rows),
        "note": f"On {len(plan.rows.labels):,} {plan.rows_are}. Memory and times are the exporting machine's.",
    }


def _graphs_size(variants: dict[str, ModelVariant]) -> Costs:
    return {"graphs_kib": sum(len(variant.graph) for variant in variants.values()) / 1024}


def _describe(plan: Plan, role: str, variant: ModelVariant) -> str:
    return f"{plan.models[role].name}: {variant.how}"
