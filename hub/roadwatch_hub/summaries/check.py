"""Finds what a model's draft names that its facts do not: an address, a number, a class, an outcome or a deed."""

import re
from collections.abc import Iterator
from decimal import Decimal
from unicodedata import normalize

from roadwatch_hub.summaries.meanings import MEANINGS

# Attacks that are no class of roadwatch's, but that a model likes to name.
_OTHER_ATTACKS = (
    "backdoor", "botnet", "buffer overflow", "cross site scripting", "data breach", "ddos", "denial of service", "dos",
    "malware", "man in the middle", "phishing", "ransomware", "spyware", "sql injection", "trojan", "virus", "worm",
    "zero day",
)  # fmt: skip
_OTHER_NAMES = {"brute force": "dictionary attack", "password guessing": "dictionary attack"}
# A unit only watches, and cannot tell how an attack turned out. A model likes to say.
_OUTCOMES = (
    "able to", "block", "compromise", "disconnect", "exploit", "found", "gain", "guessed", "infect", "mitigate",
    "prevent", "stole", "succeed", "successful", "terminate",
)  # fmt: skip
_NO_DEEDS = ("answered", "detected", "identified", "noticed", "observed", "received", "recorded", "reported")
_VICTIM = re.compile(r"\b(?:flooded|of|on|to) ([0-9a-f]*[.:][0-9a-f.:/]*[0-9a-f])")
_DEED = r"\b(?:{who})(?: (?:also|had|has|not|now|then|yet))* (\w+ed|began|made|sent|took)\b"
_NAMED = {name: name for name in (*map(str.lower, MEANINGS), *_OTHER_ATTACKS, *_OUTCOMES, "each")} | _OTHER_NAMES

# "One" is left out, since it is mostly no number: "one of them", "no one".
_NUMBER_WORDS = (
    "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve", "thirteen", "fourteen",
    "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty", "thirty", "forty", "fifty", "sixty", "seventy",
    "eighty", "ninety", "twice", "dozen", "hundred", "thousand", "million", "billion",
)  # fmt: skip
_AS_DIGITS = dict(zip(_NUMBER_WORDS, map(str, [*range(2, 20), *range(20, 100, 10)]), strict=False))
_MEASURES = {
    "percent": "%", "millisecond": "ms", "second": "s", "minute": "min", "hour": "h", "packets/s": "packet",
    **{name: name for name in ("%", "ms", "s", "min", "h", "day", "kbit/s", "mbit/s", "gbit/s")},
    **{name: name for name in ("attempt", "byte", "connection", "flow", "incident", "packet", "port", "unit")},
}  # fmt: skip

# Letters and digits with the marks that join them in an address, a name or a number; or one other mark.
_TOKEN = re.compile(r"(?:::)?\w+(?:(?:::|[.:/@-]|(?<=\d),(?=\d{3}\b))\w+)*(?:::(?:/\d+)?)?|\S|\n")
_NUMBER = re.compile(r"\d[\d,]*(\.\d+)?")
_HOST_NAME = re.compile(r"\w\.[a-z]{2}")


def unsupported(draft: str, facts: str) -> list[str]:
    """A number that comes with a measure, as in "36 flows" or "port 22", must have the same one in the facts."""
    known = set(_claims(facts))
    return list(dict.fromkeys([*(claim for claim in _claims(draft) if claim not in known), *_deeds(draft, facts)]))


def _deeds(draft: str, facts: str) -> list[str]:
    """A model confuses the unit or the victim with the attacker, or has the unit fight back."""
    draft, facts = draft.lower(), facts.lower()
    idle = {"the unit": ["unit", *re.findall(r"the unit (\S+)", facts)], "the victim": _VICTIM.findall(facts)}
    return [
        f"{who} {verb}"
        for who, names in idle.items()
        for name in names
        for verb in re.findall(_DEED.format(who=re.escape(name)), draft)
        if verb not in _NO_DEEDS
    ]


def _claims(text: str) -> Iterator[str]:
    text = normalize("NFKC", text).lower()
    tokens = ["", *_TOKEN.findall(text), ""]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        token = _AS_DIGITS.get(token, token)
        if _NUMBER.fullmatch(token):
            yield (number := f"{Decimal(token.replace(',', '')).normalize():f}")
            if measure := _MEASURES.get(after) or _MEASURES.get(after.removesuffix("s")):
                yield f"{number} {measure}"
            if before == "port":
                yield f"port {number}"
        elif _is_address_or_name(token):
            yield token
        else:
            yield from (word for part in token.split("-") if (word := part.removesuffix("s")) in _NUMBER_WORDS)
    words = re.sub(r"[\W_]+", " ", text)
    yield from (name for said, name in _NAMED.items() if re.search(rf"\b{said}(s|es|d|ly|n?ing|n?ed|n?ers?)?\b", words))


def _is_address_or_name(token: str) -> bool:
    return any(map(str.isdigit, token)) or ":" in token[:-1] or bool(_HOST_NAME.search(token))
