import pytest

from roadwatch.config.cut_short import SECTOR, check_whole
from roadwatch.config.reader import parse_config
from roadwatch.errors import InputError
from roadwatch.install.places import SAMPLE_CONFIG

START = b'host = "rsu-17"\n\n[syslog]\nserver = "logs"\n\n'
WHOLE = START + b'# Our broker\n[mqtt]\nserver = "broker"\nport = 18830\n'


def accepted(content, former, interrupted=False):
    try:
        check_whole(content, former, "unit.toml", interrupted=interrupted)
        return parse_config(content, "unit.toml")
    except InputError:
        return None


@pytest.mark.parametrize("content", [b"", bytes(4096), b" \r\n\t\n", b"\xef\xbb\xbf", b"\n\0\0"], ids=len)
@pytest.mark.parametrize("former", [WHOLE, b""], ids=len)
def test_a_file_with_nothing_in_it_is_refused(content, former):
    with pytest.raises(InputError, match=r"unit\.toml: is empty"):
        check_whole(content, former, "unit.toml", interrupted=False)


@pytest.mark.parametrize("content", [b"# the defaults", SAMPLE_CONFIG.read_bytes()], ids=["comment", "sample"])
def test_a_file_of_comments_means_the_defaults(content):
    assert accepted(content, WHOLE) == accepted(content, b"", interrupted=True) == parse_config(b"", "")


@pytest.mark.parametrize("padding", [b"", b"\0"])
def test_after_a_power_cut_no_start_of_the_file_changes_a_setting(padding):
    taken = {accepted(WHOLE[:end] + padding * (len(WHOLE) - end), WHOLE, True) for end in range(len(WHOLE) + 1)}
    assert taken == {None, parse_config(WHOLE, "")}


def test_after_a_power_cut_no_start_of_a_newer_file_turns_an_output_off():
    newer = WHOLE.replace(b"rsu-17", b"rsu-18")
    taken = [accepted(newer[:end], WHOLE, True) for end in range(len(newer) + 1)]
    assert taken[-1].host == "rsu-18"
    assert all(config.mqtt.enabled and config.syslog.enabled for config in taken if config)


def test_a_file_that_ends_within_a_line_or_with_a_sector_is_doubted_at_any_time():
    assert not accepted(WHOLE[:-2], WHOLE)
    assert not accepted(START + b"# Our br", WHOLE)
    one_sector = b"#" * (SECTOR - len(START) - 1) + b"\n" + START
    assert not accepted(one_sector, WHOLE)
    assert accepted(one_sector + b"\n", WHOLE)


def test_an_operator_may_delete_the_last_section():
    assert not accepted(START, WHOLE).mqtt.enabled
    assert not accepted(START.rstrip(), WHOLE).mqtt.enabled


def test_a_lost_declaration_is_missed_though_another_has_the_same_keys():
    declared = b"[[expected]]\nname = '%s'\nfrom = ['192.0.2.1']\npackets_per_minute = 9\n"
    former = declared % b"a" + declared % b"b"
    assert not accepted(b"# new\n" + declared % b"a", former, interrupted=True)
    assert accepted(b"# new\n" + former, former, interrupted=True)
