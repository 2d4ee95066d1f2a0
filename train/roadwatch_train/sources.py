"""What a model must carry along for its columns to keep their meaning."""

from dataclasses import asdict

from roadwatch.meter.features import DEFINITION_VERSION
from roadwatch.meter.settings import FlowRules
from roadwatch_train.dataset import Json
from roadwatch_train.tables.dialects import OWN, Dialect


def describe_source(kind: str, dialect: Dialect) -> Json:
    source = {
        "kind": kind,
        "dialect": dialect.name,
        "title": "labelled captures" if kind == "captures" else dialect.title,
        "credit": dialect.credit,
        "flow_cutting": dialect.flow_cutting,
        "answers_at_flow_end": kind == "tables",
    }
    return source | ({"feature_version": DEFINITION_VERSION, "rules": asdict(FlowRules())} if dialect is OWN else {})
