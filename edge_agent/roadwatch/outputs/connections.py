"""Connections to the fleet's servers. Credentials are read for each one, so they can be renewed in place."""

import codecs
import logging
import socket
import ssl
import stat
from datetime import UTC, datetime
from pathlib import Path

from roadwatch.config.settings import Uplink
from roadwatch.outputs.own_traffic import OwnTraffic

TIMEOUT_SECONDS = 15
MAX_SECRET_BYTES = 65535  # MQTT's limit
OUT_OF_DATE = {9, 10}  # OpenSSL's codes for a certificate that is not yet valid, and for one that has expired

log = logging.getLogger(__name__)


class HandshakeError(OSError):
    """The server was reached, so the attempt has cost data."""


def connect(settings: Uplink, own: OwnTraffic, kind: int = socket.SOCK_STREAM) -> socket.socket:
    failure = OSError("no address")
    try:
        for family, _, _, _, address in socket.getaddrinfo(settings.server, settings.server_port, type=kind):
            try:
                plain = own.connect(family, kind, address, TIMEOUT_SECONDS)
            except OSError as error:
                failure = error
                continue
            with plain:
                if settings.tls:
                    return _secured(plain, settings)
                return plain.dup()
        raise failure
    except OSError as error:
        kind_of_error = HandshakeError if isinstance(error, HandshakeError) else OSError
        raise kind_of_error(f"{settings.server} port {settings.server_port}: {error.strerror or error}") from error


def _secured(plain: socket.socket, settings: Uplink) -> socket.socket:
    context = tls_context(settings)
    try:
        return context.wrap_socket(plain, server_hostname=settings.server)
    except OSError as error:
        if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in OUT_OF_DATE:
            raise HandshakeError(
                f"certificate verify failed: {error.verify_message} by this unit's clock, which says"
                f" {datetime.now(UTC):%Y-%m-%d}; alerts wait until the clock is set or the certificate is replaced"
            ) from error
        raise HandshakeError(error.strerror or str(error)) from error


def tls_context(settings: Uplink) -> ssl.SSLContext:
    """The server's certificate and name are always checked."""
    key = "ca_file"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            key = "cert_file or key_file"
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password=b"")
    except ssl.SSLError:
        raise OSError(f"{key} is not unencrypted PEM, or the key is not the certificate's") from None
    except OSError as error:
        raise OSError(f"{key} cannot be read: {error.strerror}") from None
    # Python's own flags change with its version. Those of 3.13 refuse the certificates that Mosquitto's guide makes.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def read_password(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            password = file.readline(MAX_SECRET_BYTES).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
    except OSError as error:
        raise OSError(f"password_file cannot be read: {error.strerror}") from None
    if password.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as Windows PowerShell writes
        raise OSError("password_file is UTF-16 text; save it as UTF-8")
    if not password:
        raise OSError("password_file has nothing on its first line")
    return password


def warn_if_public(*secrets: Path | None) -> None:
    for path in secrets:
        if path and path.exists() and path.stat().st_mode & stat.S_IROTH:
            log.warning("every user can read %s; run `chgrp roadwatch %s && chmod 640 %s`", path, path, path)
