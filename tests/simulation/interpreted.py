"""Loads the engine from its Python sources in place of the compiled modules, so that its methods can be replaced."""

import sys
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path

_ZEROES = {"int": 0, "bool": False}


class _Loader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        # The fields of a compiled class start at zero, and the engine counts on that.
        for kind in vars(module).values():
            if isinstance(kind, type) and kind.__module__ == module.__name__:
                for name, annotation in kind.__annotations__.items():
                    if not hasattr(kind, name):
                        setattr(kind, name, _ZEROES.get(getattr(annotation, "__name__", annotation)))


class _Finder:
    def __init__(self):
        self._root = Path(find_spec("tagwire").origin).parents[1]

    def find_spec(self, name, path, target=None):
        source = self._root.joinpath(*name.split(".")).with_suffix(".py")
        if name.startswith("tagwire.") and source.exists() and source.with_suffix(".pxd").exists():
            return spec_from_file_location(name, source, loader=_Loader(name, str(source)))
        return None


def use_sources():
    assert "tagwire._engine.engine" not in sys.modules, "the compiled engine is loaded already"
    sys.meta_path.insert(0, _Finder())
