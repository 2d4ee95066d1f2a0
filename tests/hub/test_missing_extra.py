import subprocess
import sys


def test_a_plain_install_says_how_to_get_the_hub(tmp_path):
    program = "import sys; sys.modules['sqlalchemy'] = None; from roadwatch.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "hub", "--data", tmp_path / "hub"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "install the Debian package roadwatch-hub, or run `pip install '.[hub]'`" in done.stderr
    assert not (tmp_path / "hub").exists()
