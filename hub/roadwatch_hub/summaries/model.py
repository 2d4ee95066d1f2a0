"""Asks a language model for a draft, through an OpenAI-compatible endpoint, and judges the draft by its facts."""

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
    "You write short notes about network alerts for a traffic engineer. Use only the facts that you are given. "
    "Copy addresses and numbers exactly, and add none."
)
REQUEST = "Write one paragraph of at most four sentences: what happened, why it matters, and what to do."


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
        self._name, self._key_file = name, key_file
        # The facts go to the endpoint and nowhere else: to no proxy of the environment's, and after no redirect.
        self._client = httpx.Client(base_url=endpoint, timeout=TIMEOUT_SECONDS, trust_env=False)

    def draft(self, facts: str) -> Draft:
        choice = self._ask(f"Facts:\n{facts}\n\n{REQUEST}")
        text = printable(" ".join((choice.message.content or "").split()))
        if not text or choice.finish_reason == "length":
            return Draft(text, "it is unfinished")
        invented = unsupported(text, facts)
        return Draft(text, f"not in the facts: {', '.join(invented)}" if invented else "")

    def _ask(self, question: str) -> _Choice:
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
        request = {"model": self._name or "default", "messages": messages, "max_tokens": MAX_TOKENS, "temperature": 0}
        body = b""
        try:
            headers = {b"Authorization": b"Bearer " + read_password(self._key_file)} if self._key_file else {}
            with self._client.stream("POST", "chat/completions", json=request, headers=headers) as response:
                if not response.is_success:
                    raise EndpointError(f"it answered {response.status_code} {response.reason_phrase}")
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > MAX_ANSWER_BYTES:
                        raise EndpointError(f"its answer is longer than {MAX_ANSWER_BYTES:,} bytes")
            return _Answer.model_validate_json(body).choices[0]
        except httpx.LocalProtocolError as error:  # its text would quote the key
            raise EndpointError("the key holds a character that HTTP does not allow") from error
        except (httpx.HTTPError, OSError) as error:
            raise EndpointError(str(error) or type(error).__name__) from error
        except ValidationError as error:
            raise EndpointError("its answer is no chat completion") from error
