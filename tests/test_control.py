import pytest

from roadwatch.control import MAX_REQUEST_BYTES, ControlServer, ask
from roadwatch.errors import InputError


@pytest.fixture
def socket(tmp_path):
    ControlServer(tmp_path / "s", {"echo": lambda text="nothing": text})
    return tmp_path / "s"


def test_a_request_carries_its_arguments(socket):
    assert ask(socket, "echo") == "nothing"
    assert ask(socket, "echo", text="two\nlines, ü") == "two\nlines, ü"


def test_unknown_and_overlong_arguments_are_refused(socket):
    with pytest.raises(InputError, match="does not know these arguments"):
        ask(socket, "echo", colour="red")
    with pytest.raises(InputError, match="longer than"):
        ask(socket, "echo", text="x" * MAX_REQUEST_BYTES)
