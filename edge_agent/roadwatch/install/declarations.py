"""Signed declarations: a TOML file of `[[expected]]` tables, which a rollout carries to a fleet.

Signing adds two comments at its end, the dates and the signature, as they are in a bundle.
"""

import re
import time
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from roadwatch.config.expected import declarations_of
from roadwatch.config.reader import FORMAT_VERSION, MAX_BYTES, read_config, table_of
from roadwatch.errors import CheckError, InputError
from roadwatch.install.dates import Dates
from roadwatch.install.paths import Layout
from roadwatch.install.signatures import signature_heading, verify
from roadwatch.site.declaration import Declaration

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

INSTALLED = "declarations.toml"  # in the bundle store
_SIGNED_ENDING = re.compile(rb"# (roadwatch-dates [\d ]+\n)# roadwatch-signature [\w ]+\Z")
_ADDED_BY_SIGNING = re.compile(rb"^# roadwatch-(dates|signature) [\w ]+(\r?\n|\Z)", re.M)


class Declarations(NamedTuple):
    expected: tuple[Declaration, ...] = ()
    units: tuple[str, ...] = ("*",)  # names or patterns of those that may take it

    def are_for(self, host: str) -> bool:
        return any(host == pattern or fnmatchcase(host, pattern) for pattern in self.units)


def parse_declarations(content: bytes, name: str) -> Declarations:
    try:
        table = table_of(content)
        expected, units = declarations_of(table.pop("expected", [])), table.pop("units", ["*"])
        if table.pop("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(f"format must be {FORMAT_VERSION}, the only one that this roadwatch reads")
        if not isinstance(units, list) or not units or not all(isinstance(unit, str) for unit in units):
            raise InputError('units must be a list of names or patterns, such as ["rsu-17", "bus-*"]')
        if table:
            raise InputError(f"it may hold only `units` and [[expected]] tables, and has {next(iter(table))[:64]!r}")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return Declarations(expected, tuple(units))


def sign_declarations(content: bytes, name: str, key: "Ed25519PrivateKey") -> bytes:
    """They are dated now, in place of any earlier dates and signature."""
    parse_declarations(content, name)
    now = time.time_ns() // 1000
    text = _ADDED_BY_SIGNING.sub(b"", content).rstrip()
    covered = b"%s\n\n# %s# %s" % (text, Dates(now, now).to_line(), signature_heading(key))
    signed = covered + key.sign(covered).hex().encode()
    if len(signed) > MAX_BYTES:
        raise InputError(f"{name}: with its signature it would be over {MAX_BYTES // 1024} KiB")
    return signed


def has_signed_ending(content: bytes) -> bool:
    """Whether or not the signature holds."""
    return bool(_SIGNED_ENDING.search(content[-1024:]))


def dates_of_declarations(content: bytes, name: str) -> Dates:
    if not (ending := _SIGNED_ENDING.search(content[-1024:])):
        raise CheckError(f"{name}: is not signed, or was changed since; sign it with `roadwatch sign`")
    return Dates.from_line(ending[1], name)


def installed_declarations(layout: Layout) -> tuple[Declaration, ...]:
    """Their signature is checked each time, as a bundle's is."""
    path = layout.bundles / INSTALLED
    if not path.exists():
        return ()
    content = read_config(path)
    verify(content, str(path), layout.keys)
    return parse_declarations(content, str(path)).expected
