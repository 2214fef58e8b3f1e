"""Compiles the engine: every .pyx file, and every .py file that has a .pxd beside it. Also libmpi.so.12.

Without Linux, a compiler or the GIL, the install still succeeds, with the client commands only.
"""

import os
import runpy
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Command, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

SOURCES = Path("worker")
PATH_FILE = "worker/tagwire.pth"  # It acts only inside a job; see worker/tagwire/_rank/shim/_tagwire_site.py.
NATIVE = SOURCES / "tagwire/_native"
C_FRONT = SOURCES / "tagwire/_libmpi"
GENERATE = runpy.run_path(str(C_FRONT / "generate.py"))
LIBMPI = "libmpi.so.12"
DECLARATIONS = SOURCES / "tagwire/mpi/include/mpi4py/libmpi.pxd"
# The engine's lock and buffers rely on the GIL. A free-threaded Python turns that on for a module that needs it, but
# not under PYTHON_GIL=0, and then nothing would warn of the races.
CAN_RUN_RANKS = sys.platform == "linux" and not sysconfig.get_config_var("Py_GIL_DISABLED")
CORES = os.cpu_count() or 1
OPTIMIZATION = [] if any(flag.startswith("-O") for flag in os.environ.get("CFLAGS", "").split()) else ["-O2"]
COMMON_FLAGS = ["-g0", "-fwrapv", "-fno-plt", "-w"]
KERNEL_FLAGS = ["-O3", "-ffp-contract=off", "-fno-trapping-math"]  # Vectorised, and rounded alike on every processor.
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # Annotations are for mypy; the .pxd files give the C types.
    "infer_types": True,
    "auto_pickle": False,
    "cdivision": True,
    "embedsignature": False,
}


class BuildEngine(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or CORES

    def get_ext_filename(self, fullname: str) -> str:
        *package, name = fullname.split(".")
        return os.path.join(*package, LIBMPI) if name == "libmpi" else super().get_ext_filename(fullname)

    def build_extensions(self) -> None:
        """A compiler that can build one module must build all, since a part of the engine is of no use."""
        super().build_extensions()
        missing = [each.name for each in self.extensions if not os.path.exists(self.get_ext_fullpath(each.name))]
        if 0 < len(missing) < len(self.extensions):
            raise CompileError(f"cannot compile {', '.join(missing)}; the compiler's errors are above")
        # Jedi, which many editors use, reads no source that has a compiled module beside it, but it does read a stub.
        for source in annotated_sources():
            self.mkpath(str(folder := self.build_lib / source.parent.relative_to(SOURCES)))
            self.copy_file(source, folder / f"{source.stem}.pyi")


class InstallPathFile(Command):
    """Takes the place of `install_headers`, a step that both wheels and editable installs can add a file with."""

    def initialize_options(self) -> None:
        self.install_dir = None

    def finalize_options(self) -> None:
        self.set_undefined_options("install", ("install_lib", "install_dir"))

    def run(self) -> None:
        self.mkpath(self.install_dir)
        self.copy_file(PATH_FILE, self.install_dir)

    def get_outputs(self) -> list[str]:
        return [os.path.join(self.install_dir, os.path.basename(PATH_FILE))]


def annotated_sources() -> list[Path]:
    return [source for path in SOURCES.rglob("*.pxd") if (source := path.with_suffix(".py")).exists()]


def extensions() -> list[Extension]:
    sources = sorted([*SOURCES.rglob("*.pyx"), *annotated_sources()])
    modules = [
        Extension(
            ".".join(source.relative_to(SOURCES).with_suffix("").parts),
            [str(source)],
            include_dirs=[str(NATIVE), str(C_FRONT)],
            depends=[str(header) for header in NATIVE.glob("*.h")],
            define_macros=[("CYTHON_WITHOUT_ASSERTIONS", None), ("CYTHON_CLINE_IN_TRACEBACK", "0")],
            extra_compile_args=[*(KERNEL_FLAGS if source.stem == "arithmetic" else OPTIMIZATION), *COMMON_FLAGS],
        )
        for source in sources
    ]
    compiled = cythonize(
        modules,
        include_path=[str(SOURCES)],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        cache=os.environ.get("CYTHON_CACHE_DIR", False),
        quiet=True,
    )
    compiled.append(libmpi())
    for module in compiled:
        module.optional = True
    return compiled


def libmpi() -> Extension:
    """A plain C library, which is no module. Its entry points come from the table."""
    generated = Path("build/libmpi/entry_points.h")
    generated.parent.mkdir(parents=True, exist_ok=True)
    generated.write_text(GENERATE["entry_points"]())
    return Extension(
        "tagwire._libmpi.libmpi",
        [str(C_FRONT / "libmpi.c")],
        include_dirs=[str(generated.parent)],
        depends=[str(C_FRONT / "table.py"), str(C_FRONT / "libmpi.h")],
        extra_compile_args=[*OPTIMIZATION, *COMMON_FLAGS],
        extra_link_args=[f"-Wl,-soname,{LIBMPI}"],
    )


if not DECLARATIONS.exists() or DECLARATIONS.read_text() != GENERATE["cython_declarations"]():
    DECLARATIONS.write_text(GENERATE["cython_declarations"]())
setup(
    ext_modules=extensions() if CAN_RUN_RANKS else [],
    headers=[PATH_FILE],
    cmdclass={"build_ext": BuildEngine, "install_headers": InstallPathFile},
)
