"""The core's routes."""

from roadwatch_hub.api import accounts, docs, export, health, incidents, score, units
from roadwatch_hub.hub import Feature

FEATURE = Feature(routers=[one.router for one in (health, docs, units, incidents, export, score, accounts)])
