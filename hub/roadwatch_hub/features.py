"""All that the hub is made of. Importing this also declares every table."""

from roadwatch_hub.api.feature import FEATURE as API
from roadwatch_hub.campaigns.feature import FEATURE as CAMPAIGNS
from roadwatch_hub.evidence.feature import FEATURE as EVIDENCE
from roadwatch_hub.ingest.feature import FEATURE as INGEST
from roadwatch_hub.pages.feature import FEATURE as PAGES
from roadwatch_hub.report.routes import FEATURE as REPORT
from roadwatch_hub.rollouts.feature import FEATURE as ROLLOUTS
from roadwatch_hub.summaries.feature import FEATURE as SUMMARIES

FEATURES = [INGEST, CAMPAIGNS, ROLLOUTS, EVIDENCE, API, SUMMARIES, REPORT, PAGES]
