"""Runs a rank's program as `python` would: `python -m tagwire._rank.boot (PROG.py | -m MODULE) [ARG...]`.

Being around the program lets a rank report its failure at once, whatever its other threads are doing.
"""

import builtins
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType


def run_program(arguments: list[str], may_extend_path: bool) -> None:
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    if sys.version_info < (3, 14):  # Later ones compute annotations on demand, unless the module has some already.
        vars(program)["__annotations__"] = {}
    target = arguments[0]
    is_script = target != "-m" and not os.path.isdir(target) and not target.endswith((".zip", ".pyz"))
    sys.argv[:] = ["-m", *arguments[2:]] if target == "-m" else arguments
    if target != "-m" and not is_script:
        sys.path.insert(0, os.path.abspath(target))
    elif may_extend_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(target)) if is_script else os.getcwd())
    if is_script:
        path = os.path.abspath(target)
        loader = SourceFileLoader("__main__", path)
        vars(program).update(__file__=path, __cached__=None, __loader__=loader)
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(program))
    else:
        # What `python -m` itself calls. The public functions take the module out of sys.modules again.
        runpy._run_module_as_main(arguments[1] if target == "-m" else "__main__", target == "-m")  # type: ignore[attr-defined]


def main() -> int:
    may_extend_path = not sys.flags.safe_path
    if may_extend_path:
        del sys.path[0]  # The user's files must not stand in for modules that tagwire imports.
    from tagwire._rank import failing, process

    process.attach()
    try:
        run_program(sys.argv[1:], may_extend_path)
    except BaseException as error:
        trace = error.__traceback__
        while trace and (trace.tb_frame.f_globals is globals() or trace.tb_frame.f_globals is vars(runpy)):
            trace = trace.tb_next
        error.__traceback__ = trace
        if sys.excepthook is not sys.__excepthook__ and not isinstance(error, SystemExit):
            sys.excepthook(type(error), error, trace)
        return failing.report_exception(error, process.report_failure)
    return 0


if __name__ == "__main__":
    sys.exit(main())
