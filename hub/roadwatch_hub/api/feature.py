"""The core's routes."""

from roadwatch_hub.api import accounts, docs, health, incidents, score, units
from roadwatch_hub.hub import Feature

FEATURE = Feature(routers=[one.router for one in (health, docs, units, incidents, score, accounts)])
