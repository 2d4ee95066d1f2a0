"""A passive, header-only intrusion detector for roadside and vehicle units."""

import os

__version__ = "0.2.0"

# onnxruntime reports to its vendor unless this is set before it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
