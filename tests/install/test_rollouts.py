"""What root's installer does with the orders of a hub, honest or stolen."""

import hashlib
import io
import json
import shutil
import time
from pathlib import Path

import pytest

from roadwatch.cli import main
from roadwatch.errors import CheckError
from roadwatch.install import rollout_stores, rollouts, signatures
from roadwatch.install.bundle_store import installed_bundle
from roadwatch.install.declarations import INSTALLED, installed_declarations, sign_declarations
from roadwatch.install.updates import install_bundle, rollback
from support.fleet import bundle_variant, declaration, enrolled_key, signed_bundle

STORED = Path(__file__).with_name("data") / "rollout-1"
CONFIG = 'host = "bus-204"\n[mqtt]\nserver = "broker"\nhub = true\nrollouts = true\n'


class Unit:
    def __init__(self, layout):
        self.layout, self.key = layout, enrolled_key(layout)
        layout.config.write_text(CONFIG)

    def order(self, step, content, *, sent=None):
        """The state that it reports, or why it refuses."""
        kind = "bundle" if content.startswith(b"PK") else "declarations"
        order = {"rollout": 7, "step": step, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
        request = json.dumps({"kind": kind, "order": order}).encode() + b"\n" + (content if sent is None else sent)
        report = rollouts.answer(io.BytesIO(request), self.layout, self.layout.config)
        return report.get("reason", report["state"])

    def declarations(self, name, *lines):
        return sign_declarations(declaration(name, *lines), name, self.key)

    def declared(self):
        return [one.name for one in installed_declarations(self.layout)]

    def mark(self):
        return installed_bundle(self.layout).bundle.manifest.provenance.get("variant")


@pytest.fixture
def unit(layout):
    return Unit(layout)


def test_a_trial_can_be_undone_once_and_to_what_it_replaced_only(unit):
    first, second = signed_bundle(unit.key, "first", 1), signed_bundle(unit.key, "second", 2)
    assert [unit.order("keep", first), unit.order("try", second), unit.mark()] == ["kept", "trial", "second"]
    assert [unit.order("undo", second), unit.order("undo", second), unit.mark()] == ["undone", "undone", "first"]
    assert unit.order("try", first) == "kept"
    assert "not on trial" in unit.order("undo", first)
    assert "given it up" in unit.order("try", second)
    assert unit.mark() == "first"


def test_only_a_newer_bundle_with_the_operators_signature_gets_in(unit):
    good = signed_bundle(unit.key, "good", 5)
    assert unit.order("try", good) == "trial"
    newer = signed_bundle(unit.key, "newer", 9)
    for content, reason in (
        (bundle_variant("unsigned"), "is not signed"),
        (signed_bundle(signatures.new_key(), "stranger's", 9), "does not trust"),
        (newer.replace(b"dates 1 9 9", b"dates 1 8 8"), "changed after signing"),
        (signed_bundle(unit.key, "older", 4), "is older"),
    ):
        assert reason in unit.order("keep", content)
    assert "not the one that the order names" in unit.order("try", newer, sent=good)
    assert (unit.order("undo", good), unit.mark()) == ("undone", None)


@pytest.mark.slow
def test_a_trial_cannot_be_used_to_go_back_further_after_root_has_changed_the_store(unit):
    first, second, third = (signed_bundle(unit.key, str(date), date) for date in (1, 2, 3))
    unit.order("keep", first)
    unit.order("try", second)
    install_bundle(third, "", unit.layout)
    rollback(unit.layout)
    assert ("cannot be undone" in unit.order("undo", second), unit.mark()) == (True, "2")


@pytest.mark.slow
def test_the_same_bundle_under_a_new_key_is_taken_and_opens_no_trial(unit):
    unit.order("keep", signed_bundle(unit.key, "same", 1))
    again = signed_bundle(enrolled_key(unit.layout), "same", 1)
    assert unit.order("try", again) == "kept"
    assert installed_bundle(unit.layout).digest == hashlib.sha256(again).digest()
    assert "not on trial" in unit.order("undo", again)


@pytest.mark.slow
def test_declarations_are_tried_undone_and_kept(unit):
    first, second, third = (unit.declarations(name) for name in ("first", "second", "third"))
    assert unit.order("try", second, sent=b"") == "fetching"
    assert [unit.order("try", second), unit.declared()] == ["trial", ["second"]]
    assert [unit.order("undo", second), unit.declared()] == ["undone", []]
    assert "is older" in unit.order("try", first)
    assert [unit.order("try", third), unit.order("keep", third, sent=b"")] == ["trial", "kept"]
    assert "not on trial" in unit.order("undo", third)
    none = sign_declarations(b"", "", unit.key)
    assert [unit.order("try", none), unit.declared()] == ["trial", []]
    assert [unit.order("undo", none), unit.declared()] == ["undone", ["third"]]


def test_declarations_that_are_forged_or_for_other_units_are_refused(unit):
    assert "is not signed" in unit.order("try", declaration("unsigned"))
    assert "changed after signing" in unit.order("try", unit.declarations("one").replace(b"= 9", b"= 8"))
    assert "for other units" in unit.order("try", unit.declarations("cabinets", 'units = ["rsu-*"]'))
    assert unit.order("try", unit.declarations("buses", 'units = ["bus-*"]')) == "trial"
    shutil.rmtree(unit.layout.keys)
    with pytest.raises(CheckError, match="does not trust"):
        unit.declared()


def test_nothing_is_installed_until_roots_configuration_allows_it(unit):
    unit.layout.config.write_text(CONFIG.replace("rollouts = true", ""))
    assert ("not turned on" in unit.order("keep", unit.declarations("one")), unit.declared()) == (True, [])


@pytest.mark.parametrize("is_clock_set", [True, False])
def test_a_trial_that_the_hub_never_ends_ends_by_itself(unit, monkeypatch, is_clock_set):
    content, now = unit.declarations("one"), time.time()
    monkeypatch.setattr(time, "time", lambda: now if is_clock_set else 60)
    unit.order("try", content)
    monkeypatch.setattr(time, "time", lambda: now + rollouts.TRIAL_SECONDS - 60)
    assert unit.order("try", content) == "trial"
    monkeypatch.setattr(time, "time", lambda: now + rollouts.TRIAL_SECONDS + 1)
    assert "not on trial" in unit.order("undo", content)


@pytest.mark.slow
@pytest.mark.parametrize("writes", range(1, 5))
def test_an_order_that_a_power_cut_interrupts_is_finished_when_it_comes_again(unit, monkeypatch, writes):
    unit.order("keep", unit.declarations("old"))
    new, left, write = unit.declarations("new"), iter(range(writes - 1)), rollouts.write_durably

    def write_until_the_cut(*arguments):
        write(*arguments)
        if next(left, None) is None:
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(rollouts, "write_durably", write_until_the_cut)
        patch.setattr(rollout_stores, "write_durably", write_until_the_cut)
        unit.order("try", new)
    assert [unit.order("try", new), unit.declared()] == ["trial", ["new"]]
    assert [unit.order("undo", new), unit.declared()] == ["undone", ["old"]]


def test_a_stored_trial_of_format_1_opens_and_can_be_undone(unit, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 60)  # soon after it began
    shutil.copytree(STORED / "store", unit.layout.bundles)
    shutil.copytree(STORED / "keys", unit.layout.keys, dirs_exist_ok=True)
    assert unit.declared() == ["new"]
    assert [unit.order("undo", (STORED / "store" / INSTALLED).read_bytes()), unit.declared()] == ["undone", ["old"]]


def test_sign_takes_declarations_as_an_editor_saves_them_and_nothing_else(unit, tmp_path, caplog):
    path, key = tmp_path / "fleet.toml", tmp_path / "key"
    key.write_bytes(signatures.private_pem(unit.key))
    for name in ("one", "two"):  # the second time, edited after it was signed
        text = path.read_text("utf-8-sig").replace('"one"', '"two"') if path.exists() else declaration(name).decode()
        path.write_text(text + "\n", "utf-8-sig", newline="\r\n")
        assert main(["sign", str(path), "--key", str(key)]) == 0
        assert path.read_bytes().count(b"roadwatch-signature") == 1
        assert [unit.order("keep", path.read_bytes()), unit.declared()] == ["kept", [name]]
    assert main(["sign", str(path), "--key", str(key), "--out", str(key)]) == 2
    assert main(["sign", str(unit.layout.config), "--key", str(key)]) == 2
    assert "may hold only" in caplog.text
