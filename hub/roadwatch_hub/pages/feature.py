from roadwatch_hub.hub import Feature
from roadwatch_hub.pages import admin, campaigns, fleet, incidents, login, report, rollouts
from roadwatch_hub.pages.render import error_page

FEATURE = Feature(
    routers=[page.router for page in (login, fleet, incidents, campaigns, rollouts, report, admin)],
    error_page=error_page,
)
