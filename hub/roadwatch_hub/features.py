"""All that the hub is made of. Importing this also declares every table."""

from roadwatch_hub.api.feature import FEATURE as API
from roadwatch_hub.evidence.feature import FEATURE as EVIDENCE
from roadwatch_hub.ingest.feature import FEATURE as INGEST
from roadwatch_hub.rollouts.feature import FEATURE as ROLLOUTS

FEATURES = [INGEST, ROLLOUTS, EVIDENCE, API]
