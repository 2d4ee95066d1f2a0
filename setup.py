"""What pyproject.toml cannot say: four source roots, and the compiled core."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

ROOTS = {"roadwatch": "edge_agent", "roadwatch_export": "export", "roadwatch_train": "train", "roadwatch_hub": "hub"}
# Without fused multiply-add, x86-64 and aarch64 compute the same features to the last bit. Without traps,
# a division may be done before its divisor is tested, and so needs no branch.
COMPILE_FLAGS = ["-O3", "-g0", "-Wno-unused-function", "-ffp-contract=off", "-fno-trapping-math"]
DIRECTIVES = {"language_level": 3, "cdivision": True, "wraparound": False, "auto_pickle": False}
# The fuzzers' flags. Their build also maps C back to Cython's lines, for stack traces and coverage.
INSTRUMENTS = os.environ.get("ROADWATCH_INSTRUMENTS", "").split()
SOURCES = sorted(Path("edge_agent").rglob("*.pyx"))
# The Python that runs for each row of evidence is compiled too, with the C types of the .pxd file beside it.
SOURCES += sorted(one.with_suffix(".py") for one in Path("edge_agent/roadwatch/incidents/tracking").glob("*.pxd"))

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts[1:]),
        [str(source)],
        extra_compile_args=COMPILE_FLAGS + INSTRUMENTS,
        extra_link_args=INSTRUMENTS,
    )
    for source in SOURCES
    if not os.environ.get("ROADWATCH_SKIP_EXTENSIONS")  # the Makefile builds them itself, once
]

setup(
    packages=[package for root in ROOTS.values() for package in find_packages(root)],
    package_dir={package: f"{root}/{package}" for package, root in ROOTS.items()},
    package_data={"": ["*.pyi", "py.typed", "*.bundle", "templates/*", "static/*", "systemd/*"]},
    include_package_data=False,
    ext_modules=cythonize(
        extensions,
        build_dir="build/fuzz/cython" if INSTRUMENTS else "build/cython",
        include_path=["edge_agent"],
        compiler_directives=DIRECTIVES,
        emit_linenums=bool(INSTRUMENTS),
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
