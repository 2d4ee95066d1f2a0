"""The Debian package's set-up, in an image. tests/distribution/test_debs.py installs the package for real."""

import subprocess
import sys

import pytest

from roadwatch.errors import InputError
from roadwatch.install import installer, package, places
from roadwatch.install.paths import UNIT, Layout


@pytest.fixture
def layout(tmp_path):
    return Layout(tmp_path)


def test_it_takes_over_from_install_and_keeps_the_operators_files(layout):
    installer.install(layout, [])
    layout.config.write_text('host = "rsu-17"')
    package.configure(layout)
    assert not any(path.is_symlink() or path.exists() for path in (*layout.units, layout.enabling_link, layout.account))
    assert layout.config.read_text() == 'host = "rsu-17"'


def test_an_operators_own_unit_and_mask_are_kept(layout):
    layout.unit.parent.mkdir(parents=True)
    layout.unit.write_text("[Service]\n")
    layout.units[1].symlink_to("/dev/null")
    package.configure(layout)
    assert layout.unit.read_text() == "[Service]\n"
    assert layout.units[1].is_symlink()
    assert layout.config.read_bytes() == places.SAMPLE_CONFIG.read_bytes()


def test_install_and_uninstall_leave_the_packages_service_alone(layout):
    units = layout.root / installer.PACKAGED_UNITS
    units.mkdir(parents=True)
    (units / UNIT).touch()
    installer.install(layout, [])
    assert not layout.unit.exists()
    with pytest.raises(InputError, match="apt purge roadwatch"):
        installer.uninstall(layout, purge=True)
    assert layout.config.exists()


def test_it_does_not_load_onnxruntime():
    script = "import sys, roadwatch.install.package; assert 'onnxruntime' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
