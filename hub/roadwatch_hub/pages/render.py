"""Fills the templates in, and reads what a page's address and forms ask for."""

import re
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import exists, select

from roadwatch.outputs.text.summary import counted
from roadwatch_hub.hub import Hub
from roadwatch_hub.pages import words
from roadwatch_hub.store.tables import units
from roadwatch_hub.summaries import campaigns
from roadwatch_hub.summaries.meanings import meaning_of
from roadwatch_hub.values import Paging
from roadwatch_hub.web.access import csrf_token

PAGE_SIZE, MAX_CHOICES = 50, 500
Wanted = TypeVar("Wanted", bound=Paging)
Field = Annotated[str, Form()]

# Control characters, halves of pairs that cannot be encoded, and marks that turn the text around them backwards.
_DECEPTIVE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")
_HEADINGS = {403: "Not allowed", 404: "Not found", 503: "Not possible just now"}


def _shown(value: Any) -> Any:
    if value is None:
        return ""
    return _DECEPTIVE.sub(lambda found: ascii(found[0])[1:-1], value) if type(value) is str else value


def link(path: str, /, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(words=words, link=link, meaning_of=meaning_of)
_templates.globals.update(
    campaign_title=campaigns.title_of, campaign_advice=campaigns.advice_on, campaign_table=campaigns.table_of
)
_templates.filters.update(
    number="{:,}".format,
    counted=counted,
    moment=words.moment,
    ago=words.ago,
    span=words.span,
    utc=words.utc,
    percent=words.percent,
    sentence=words.sentence,
    short=words.short,
)


def is_simulated(hub: Hub) -> bool:
    with hub.read() as db:
        return bool(db.scalar(select(exists().where(units.c.simulated))))


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    def here(**changes: Any) -> str:
        """This page's address with other filters, from its first row unless an offset is given."""
        return link(request.url.path, **{**request.query_params, "offset": None, **changes})

    hub, user = request.app.state.hub, request.state.user
    html = _templates.get_template(f"{template}.html").render(
        user=user,
        may_act=bool(user and user.may("operator")),
        csrf=csrf_token(request),
        now=hub.now(),
        is_simulated=is_simulated(hub),
        asked=request.query_params,
        here=here,
        **values,
    )
    return HTMLResponse(html, status)


def error_page(request: Request, status: int, reason: str) -> Response:
    reason = "there is no such page" if reason == "Not Found" else reason
    return page(request, "error", status, heading=_HEADINGS.get(status, "That did not work"), reason=reason)


def wanted_by(request: Request, kind: type[Wanted], limit: int = PAGE_SIZE, **defaults: Any) -> Wanted:
    """The filter in a page's address. A form sends a field that was left blank as empty text."""
    asked = {**defaults, **request.query_params, "limit": limit}
    return kind.model_validate({name: value for name, value in asked.items() if value != ""})


def go_to(address: str) -> Response:
    """Only ever to one of the hub's own pages, since the address may have come from a form."""
    return RedirectResponse(address if _OWN_PAGE.fullmatch(address) else "/", 303)
