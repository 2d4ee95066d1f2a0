"""Makes the folders and the first configuration. It must not load onnxruntime, which can crash in an image's chroot."""

import os
from pathlib import Path

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch.install.paths import Layout

DATA = Path(__file__).with_name("systemd")
SAMPLE_CONFIG = DATA / "roadwatch.toml"
FOLDER_MODE = 0o711


def make_places(layout: Layout) -> None:
    """What the service needs and may not make itself. What is there is kept."""
    make_store(layout)
    make_folder(layout.keys)
    if not os.path.lexists(layout.config):
        write_durably(layout.config, SAMPLE_CONFIG.read_bytes())


def make_store(layout: Layout) -> None:
    """Others may read its files but not open the folder, or they could take its lock and stall every change."""
    make_folder(layout.bundles, FOLDER_MODE)
    layout.bundles.chmod(FOLDER_MODE)
