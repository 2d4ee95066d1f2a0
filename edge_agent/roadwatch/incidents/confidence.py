"""How likely an incident is to be real, and how urgent that makes it."""

import numpy as np

from roadwatch.incidents.classes import ANOMALY, OF_THE_INVENTORY, attack_class
from roadwatch.incidents.tracking.incident import Incident
from roadwatch.models.manifest import ConfidenceMap

DOUBTS = 0.8, 0.5  # under each of these, an alert is one step less severe
LEAST_SEVERE = 3


def rate(incident: Incident) -> tuple[float, int]:
    """Its confidence and severity. A bare score says nothing of how often it is wrong, so it lowers no severity."""
    harm = attack_class(incident.class_name).family.severity
    points = incident.best_evidence.bundle.manifest.confidence
    if points is None or incident.class_name in (ANOMALY, *OF_THE_INVENTORY):
        return incident.confidence, harm
    confidence = confidence_at(incident.confidence, points)
    return confidence, min(LEAST_SEVERE, harm + sum(confidence < doubt for doubt in DOUBTS))


def confidence_at(score: float, points: ConfidenceMap) -> float:
    return round(float(np.interp(score, *np.transpose(points))), 3)
