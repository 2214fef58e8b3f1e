"""C code is compiled against real MPICH and linked to it, with its RPATH, as a user's library would be."""

import subprocess
import textwrap
from pathlib import Path

import pytest

from conformance import oracle


@pytest.fixture(scope="session")
def mpich():
    return oracle.environment(oracle.MPICH_PINS)


@pytest.fixture
def compile_c(mpich, tmp_path):
    """`compile_c(source, *flags, name=)` gives the path of a shared library. The source is a path or text."""

    def build(source, *flags, name="library.so", link=("-shared", "-fPIC", "-lmpi")):
        if not isinstance(source, Path):
            text, source = textwrap.dedent(source), tmp_path / f"{name}.c"
            source.write_text(text)
        places = [f"-I{mpich}/include", f"-L{mpich}/lib", f"-Wl,-rpath,{mpich}/lib"]
        subprocess.run(["gcc", "-w", source, "-o", tmp_path / name, *places, *flags, *link], check=True)
        return tmp_path / name

    return build
