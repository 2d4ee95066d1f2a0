import shutil
import ssl
import subprocess
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from roadwatch.config.settings import Syslog
from roadwatch.outputs.connections import HandshakeError, connect, read_password
from roadwatch.outputs.own_traffic import OwnTraffic
from support.fleet import SyslogListener, make_certificates


def test_a_password_saved_on_windows_is_the_same_or_refused_by_cause(tmp_path):
    path = tmp_path / "password"
    path.write_text("horse\r\n", "utf-8-sig")
    assert read_password(path) == b"horse"
    for content, cause in (("horse\r\n".encode("utf-16"), "save it as UTF-8"), (b"\r\nhorse", "first line")):
        path.write_bytes(content)
        with pytest.raises(OSError, match=cause):
            read_password(path)


def certificates_as_mosquitto_advises(folder):
    """The authority has no key usage, and the server's certificate no extensions: its name is the common name."""
    folder.mkdir()
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 -extensions v3_ca {key} -subj /CN=authority -keyout ca.key -out ca.pem",
        f"req -new {key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -CAcreateserial -out server.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("flags", [0, ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN], ids=["3.11", "3.13"])
def test_every_python_takes_mosquittos_certificates_and_checks_chain_and_name(tmp_path, monkeypatch, request, flags):
    ours, other = (certificates_as_mosquitto_advises(tmp_path / name) for name in ("ours", "other"))
    listener = SyslogListener("127.0.0.1", certificates=ours)
    request.addfinalizer(listener.close)
    default_context = ssl.create_default_context

    def with_flags(**options):
        context = default_context(**options)
        context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | flags
        return context

    def shake_hands(server, authority):
        connect(Syslog(server=server, port=listener.port, ca_file=authority / "ca.pem"), OwnTraffic()).close()

    monkeypatch.setattr(ssl, "create_default_context", with_flags)
    shake_hands("localhost", ours)
    with pytest.raises(OSError, match="mismatch"):
        shake_hands("127.0.0.1", ours)
    with pytest.raises(OSError, match="certificate verify failed"):
        shake_hands("localhost", other)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_clock_that_is_behind_the_certificate_makes_delivery_wait_and_says_so(tmp_path, request):
    make_certificates(tmp_path, "127.0.0.1")
    today = x509.load_pem_x509_certificate((tmp_path / "server.pem").read_bytes())
    dates = today.not_valid_before_utc + timedelta(days=9), today.not_valid_after_utc
    later = x509.CertificateBuilder(today.issuer, today.subject, today.public_key(), 1, *dates, list(today.extensions))
    signed = later.sign(load_pem_private_key((tmp_path / "ca.key").read_bytes(), None), SHA256())
    (tmp_path / "server.pem").write_bytes(signed.public_bytes(Encoding.PEM))
    listener = SyslogListener("127.0.0.1", certificates=tmp_path)
    request.addfinalizer(listener.close)
    with pytest.raises(HandshakeError, match=r"not yet valid by this unit's clock, which says \d{4}-.*alerts wait"):
        connect(Syslog(server="127.0.0.1", port=listener.port, ca_file=tmp_path / "ca.pem"), OwnTraffic())
