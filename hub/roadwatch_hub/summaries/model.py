"""Asks a language model for a draft, through an OpenAI-compatible endpoint, and judges the draft by its facts."""

import ssl
from pathlib import Path
from typing import NamedTuple

import httpx
from pydantic import BaseModel, Field, ValidationError

from roadwatch.base.text import printable
from roadwatch.outputs.connections import read_password
from roadwatch_hub.summaries.check import unsupported

MAX_TOKENS = 200
MAX_ANSWER_BYTES = 100_000
TIMEOUT_SECONDS = 180  # a model on a small CPU is slow, and nobody waits for it
INSTRUCTIONS = (
    "Rewrite the facts about a network alert as one short paragraph in plain words. Say what happened and why it "
    "matters. Use only the facts, and copy addresses and numbers exactly. A unit only watches traffic. Give no advice."
)
# A small model follows an example better than a rule. Whatever it copies from this one fails the check.
EXAMPLE = (
    "203.0.113.41 flooded 192.0.2.8 with UDP packets. This can fill the link. The unit east-3 saw it, and it has "
    "ended.\nClass: UDP Flood\nProtocol: UDP port 5004\nRate: up to 9,200 packets/s\nSize: 57 flows",
    "The unit east-3 reported a UDP Flood, which has now ended. 203.0.113.41 sent up to 9,200 packets/s to port 5004 "
    "of 192.0.2.8, in 57 flows. That much traffic can fill the link.",
)


class EndpointError(Exception):
    """The endpoint gave no draft. It may do so later."""


class Draft(NamedTuple):
    text: str
    fault: str  # why it is discarded; empty if it may be shown


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class LanguageModel:
    def __init__(self, endpoint: str, name: str = "", key_file: Path | None = None) -> None:
        self._url, self._name, self._key_file = f"{endpoint.rstrip('/')}/chat/completions", name, key_file
        # The facts go to the endpoint and nowhere else: to no proxy of the environment's, and after no redirect.
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS, verify=ssl.create_default_context(), trust_env=False)

    def draft(self, facts: str) -> Draft:
        choice = self._ask(facts)
        text = printable(" ".join((choice.message.content or "").split()))
        if not text or choice.finish_reason == "length":
            return Draft(text, "it is unfinished")
        invented = unsupported(text, facts)
        return Draft(text, f"not in the facts: {', '.join(invented)}" if invented else "")

    def _ask(self, facts: str) -> _Choice:
        turns = zip(("system", "user", "assistant", "user"), (INSTRUCTIONS, *EXAMPLE, facts), strict=True)
        messages = [{"role": role, "content": content} for role, content in turns]
        request = {"model": self._name or "default", "messages": messages, "max_tokens": MAX_TOKENS, "temperature": 0}
        body = b""
        try:
            headers = {b"Authorization": b"Bearer " + read_password(self._key_file)} if self._key_file else {}
            with self._client.stream("POST", self._url, json=request, headers=headers) as response:
                if not response.is_success:
                    raise EndpointError(f"it answered {response.status_code} {response.reason_phrase}")
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > MAX_ANSWER_BYTES:
                        raise EndpointError(f"its answer is longer than {MAX_ANSWER_BYTES:,} bytes")
            return _Answer.model_validate_json(body).choices[0]
        except httpx.LocalProtocolError as error:  # its text would quote the key
            raise EndpointError("the key holds a character that HTTP does not allow") from error
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise EndpointError(str(error) or type(error).__name__) from error
        except ValidationError as error:
            raise EndpointError("its answer is no chat completion") from error
