"""All that the hub is made of. Importing this also declares every table."""

from roadwatch_hub.api import health
from roadwatch_hub.hub import Feature
from roadwatch_hub.ingest.feature import FEATURE as INGEST

FEATURES = [
    INGEST,
    Feature(routers=[health.router]),
]
