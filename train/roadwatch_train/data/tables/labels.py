"""Which columns hold the label, and one spelling for each label."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from roadwatch.errors import InputError
from roadwatch.incidents.classes import KNOWN_CLASSES
from roadwatch.models.manifest import BENIGN
from roadwatch.tables.columns import LABEL, plain_name, words
from roadwatch.tables.numbers import UNDEFINED

ATTEMPTED = " - Attempted"
ATTACK = "Attack"  # of no named class
MOST_LABELS = 500
_YES_OR_NO = dict.fromkeys(("0", "0.0", "false"), BENIGN) | dict.fromkeys(("1", "1.0", "true"), ATTACK)
# What programs write for an empty cell, and CICFlowMeter for a flow that nobody has labelled.
_UNLABELLED = (*UNDEFINED, "nan", "needmanuallabel", "no label")
_PUBLISHED = (
    *("FTP-Patator", "SSH-Patator", "DoS Hulk", "DoS GoldenEye", "DoS Slowloris", "DoS Slowhttptest", "Heartbleed"),
    *("DDoS", "Backdoor", "Botnet", "Infiltration", "Infiltration - Portscan", "FTP-BruteForce", "SSH-BruteForce"),
    *("Web Attack - Brute Force", "Web Attack - XSS", "Web Attack - SQL Injection"),
    *("DDoS LOIC-HTTP", "DDoS LOIC-UDP", "DDoS HOIC"),
)
_VARIANTS = {
    "Normal": BENIGN,
    "BenignTraffic": BENIGN,
    "Backdoors": "Backdoor",
    "Bot": "Botnet",
    "Infilteration": "Infiltration",
    "Brute Force -Web": "Web Attack - Brute Force",
    "Brute Force -XSS": "Web Attack - XSS",
    "SQL Injection": "Web Attack - SQL Injection",
    **{f"DoS attacks-{tool}": f"DoS {tool}" for tool in ("Hulk", "GoldenEye", "Slowloris", "Slowhttptest")},
    **{f"DDoS attack{s}-{tool}": f"DDoS {tool}" for tool in ("LOIC-HTTP", "LOIC-UDP", "HOIC") for s in ("", "s")},
}


def label_names(label_column: str | None) -> set[str]:
    return {plain_name(label_column)} if label_column else {"label", "class"}


def label_places(header: list[str], details: Sequence[str], label_column: str | None) -> tuple[int, int | None]:
    """The label's column, and the one of the dialect's `details` that names the attack, if there is one."""
    plain = [plain_name(cell) for cell in header]
    detail = next((plain.index(name) for name in details if name in plain), None)
    if detail is not None and (not label_column or plain[detail] == plain_name(label_column)):
        return (plain.index("label"), detail) if "label" in plain else (detail, None)
    if not (found := sorted(label_names(label_column).intersection(plain))):
        raise InputError(
            f"has no label column named {label_column or LABEL!r}; add one, or name it with --label-column"
        )
    if plain.count(found[-1]) > 1:
        raise InputError(f"has two columns named {header[plain.index(found[-1])].strip()!r}, and one must be the label")
    return plain.index(found[-1]), None


def written_label(label: str, detail: str) -> str:
    """Of a row with both columns. UNSW-NB15 and IoT-23 leave the second empty for ordinary traffic."""
    label = _YES_OR_NO.get(_folded(label), label)
    return label if _KNOWN.get(label_key(label)) == BENIGN or _folded(detail) in _UNLABELLED else detail


def check_count(labels: Collection[str]) -> None:
    if len(labels) > MOST_LABELS:
        raise InputError(f"has over {MOST_LABELS} different labels; name the label's column with --label-column")


def _folded(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).split()).casefold()


def label_key(label: str) -> str:
    # The dash after "Web Attack" has been through every wrong encoding.
    label = re.sub(r"(?i)^(web\s*attack)[^a-z]+", r"\1 ", label, flags=re.ASCII)
    return label if "\ufffd" in label else "".join(words(_folded(label)))


_KNOWN = {label_key(name): name for name in (BENIGN, *KNOWN_CLASSES, *_PUBLISHED)}
_KNOWN |= {label_key(variant): name for variant, name in _VARIANTS.items()}


def unlabelled(written: Iterable[str], benign: str | None = None) -> list[str]:
    return [label for label in written if _folded(label) in _UNLABELLED and _folded(label) != _folded(benign or "")]


def standard_labels(written: Iterable[str], benign: str | None = None) -> dict[str, str]:
    """A label of the user's own takes the first of its spellings, letter case and spacing aside."""
    written = list(written)
    own = {_folded(benign): BENIGN} if benign else {}
    if not benign and all(_folded(label) in _YES_OR_NO for label in written):
        own = dict(_YES_OR_NO)
    standard = {}
    for label in written:
        key = label_key(label)
        if _folded(label) not in own and key in _KNOWN:
            standard[label] = _KNOWN[key]
        elif key.endswith("attempted") and key.removesuffix("attempted") in _KNOWN:
            standard[label] = _KNOWN[key.removesuffix("attempted")] + ATTEMPTED
        else:
            standard[label] = own.setdefault(_folded(label), " ".join(label.split()))
    return standard
