"""Ed25519 keys, and signatures on bundles.

A signed bundle is still one zip file. Its comment, and so the file, ends with `roadwatch-signature 1 KEY SIGNATURE` in
hexadecimal, and the signature covers every byte before itself. Keys are PEM files, as OpenSSL writes them.
"""

import hashlib
import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from roadwatch.base.children import module_command
from roadwatch.base.reading import read_at_most
from roadwatch.errors import CheckError, InputError

# cryptography takes 10 MiB, so the service only ever loads it in a short-lived process.
if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

FORMAT_VERSION = 1
SIGNATURE_DIGITS = 128
MAX_KEY_BYTES = 16 * 1024
_VALID = b"valid"
_COMMENT = re.compile(rb"roadwatch-signature (\d{1,4}) ([0-9a-f]{16}) [0-9a-f]{128}\Z")


def new_key() -> "Ed25519PrivateKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.generate()


def key_id(key: "Ed25519PublicKey") -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def public_pem(key: "Ed25519PublicKey") -> bytes:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def private_pem(key: "Ed25519PrivateKey") -> bytes:
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def load_public_key(path: Path) -> "Ed25519PublicKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    pem = read_at_most(path, MAX_KEY_BYTES)
    if b"PRIVATE KEY" in pem:
        raise InputError(f"{path}: is a private key, which must stay off the units; give the .pub file")
    try:
        key = load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{path}: not an Ed25519 public key in PEM form, as `roadwatch keygen` writes")
    return key


def load_private_key(path: Path) -> "Ed25519PrivateKey":
    from getpass import getpass

    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    pem = read_at_most(path, MAX_KEY_BYTES)
    locked = b"BEGIN ENCRYPTED" in pem
    try:
        key = load_pem_private_key(pem, getpass(f"Passphrase for {path}: ").encode() if locked else None)
    except (ValueError, TypeError, EOFError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        cause = "wrong passphrase, or not" if locked else "not"
        raise InputError(f"{path}: {cause} an Ed25519 private key in PEM form, as `roadwatch keygen` writes")
    return key


def sign(content: bytes, key: "Ed25519PrivateKey", dates: bytes = b"") -> bytes:
    """Any earlier comment is replaced, by the line `dates` and the signature."""
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = dates + signature_heading(key) + bytes(SIGNATURE_DIGITS)
    covered = file.getvalue()[:-SIGNATURE_DIGITS]
    return covered + key.sign(covered).hex().encode()


def signature_heading(key: "Ed25519PrivateKey") -> bytes:
    return f"roadwatch-signature {FORMAT_VERSION} {key_id(key.public_key())} ".encode()


def is_signed(content: bytes) -> bool:
    """Whether or not the signature holds."""
    return bool(_COMMENT.search(content[-1024:]))


def verify(content: bytes, name: str, keys: Path) -> None:
    """Raises CheckError unless one of the public keys in the folder `keys` signed exactly this."""
    comment = _COMMENT.search(content[-1024:])
    if comment is None:
        raise CheckError(f"{name}: is not signed, or was cut short; sign it with `roadwatch sign`")
    version, signer = (part.decode() for part in comment.groups())
    if int(version) != FORMAT_VERSION:
        raise CheckError(f"{name}: signature format {version} needs a newer roadwatch; this one reads {FORMAT_VERSION}")
    path = trusted_key_path(keys, signer)
    if not path.exists():
        raise CheckError(
            f"{name}: signed by key {signer}, which this unit does not trust; enrol it with `roadwatch install --trust`"
        )
    done = subprocess.run([*module_command(__name__), path], input=content, capture_output=True)
    if done.returncode or done.stdout != _VALID:
        cause = done.stderr.decode(errors="replace").strip() or "its signature could not be checked"
        raise CheckError(f"{name}: {cause.splitlines()[-1]}")


def trusted_key_path(keys: Path, signer: str) -> Path:
    return keys / f"{signer}.pub"


def _check_signature(content: bytes, key: Path) -> None:
    from cryptography.exceptions import InvalidSignature

    try:
        load_public_key(key).verify(bytes.fromhex(content[-SIGNATURE_DIGITS:].decode()), content[:-SIGNATURE_DIGITS])
    except InvalidSignature:
        sys.exit("does not match its signature, so it was changed after signing")
    except InputError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(_VALID)


if __name__ == "__main__":
    _check_signature(sys.stdin.buffer.read(), Path(sys.argv[1]))
