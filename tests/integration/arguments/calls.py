"""Finds everything public by introspection, and writes calls to it in which some arguments are wrong."""

import inspect
import random
import re
from functools import cache
from typing import NamedTuple

from integration.arguments import values as v

_OF_NO_INTEREST = {"__class_getitem__", "__init_subclass__", "__dict__", "__weakref__", "__pyx_vtable__"}


class Target(NamedTuple):
    name: str
    """An expression for the function or class, or for the class and its attribute."""
    member: object
    owner: type | None = None
    """The class that defines it, if it is an attribute of one."""


def _public(module):
    names = getattr(module, "__all__", None) or [name for name in dir(module) if name[0] != "_"]
    return {name: getattr(module, name) for name in names}


def _is_ours(cls):
    return cls.__module__.startswith(("tagwire", "mpi4py"))


@cache
def classes():
    """An expression for each public class, and for the class of each public object."""
    found = {}
    for prefix, module in v.MODULES.items():
        for name, value in _public(module).items():
            if isinstance(value, type):
                found[value] = f"{prefix}.{name}"
            elif _is_ours(type(value)):
                found.setdefault(type(value), f"type({prefix}.{name})")
    return found


def targets():
    """An inherited attribute is listed once, and is then tried on objects of every class that has it."""
    found = {}
    for prefix, module in v.MODULES.items():
        for name, value in _public(module).items():
            if callable(value):
                found.setdefault(id(value), Target(f"{prefix}.{name}", value))
    for cls, expression in classes().items():
        for owner in filter(_is_ours, cls.__mro__):
            for name, member in vars(owner).items():
                is_public = name[0] != "_" or (name.startswith("__") and name not in _OF_NO_INTEREST)
                is_active = callable(member) or hasattr(member, "__get__")
                if is_public and is_active and inspect.getattr_static(cls, name) is member:
                    found.setdefault((owner, name), Target(f"{expression}.{name}", member, owner))
    return list(found.values())


@cache
def half_made(owner):
    """Objects of `owner` and its subclasses that were never initialised, or from no arguments."""
    made = []
    for cls, name in classes().items():
        if issubclass(cls, owner):
            made += [f"{name}.__new__({name})", f"skipping_init({name})", f"{name}()"]
            made += [f"{name}.__mro__[{i}].__new__({name})" for i, base in enumerate(cls.__mro__) if i and _makes(base)]
    return made


def _makes(cls):
    return "__new__" in vars(cls)


@cache
def well_made(owner):
    listed = [text for cls, texts in v.INSTANCES.items() if issubclass(cls, owner) for text in texts]
    return listed or [
        f"{prefix}.{name}"
        for prefix, module in v.MODULES.items()
        for name, value in _public(module).items()
        if isinstance(value, owner)
    ]


@cache
def _anything():
    objects = [text for texts in v.INSTANCES.values() for text in dict.fromkeys(texts)]
    return v.INTEGERS, v.BUFFERS, v.ODDITIES, v.ODDITIES, v.TEXTS, v.FUNCTIONS, objects, half_made(object)


@cache
def _signature_of(function):
    return inspect.signature(function)


def _parameters_of(function):
    """None if it takes any number, or does not say."""
    try:
        parameters = _signature_of(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return None
    return [each for each in parameters if each.kind != each.VAR_KEYWORD]


class Writer:
    """Most arguments are right, or a call would seldom get past its first check."""

    def __init__(self, target, seed):
        self._target = target
        self._random = random.Random(f"{seed} {target.name}")
        self._pick = self._random.choice
        self._is_native = target.name.startswith("tagwire")
        self._is_w = bool(re.search(r"alltoallw", target.name, re.IGNORECASE))
        self._is_v = bool(re.search(r"(gather|scatter|alltoall)v", target.name, re.IGNORECASE))

    def statements(self, per_parameter):
        parameters = _parameters_of(self._function()) or ()
        return list(dict.fromkeys(self.statement() for _ in range(per_parameter * max(len(parameters), 2))))

    def statement(self, subject=None):
        name, member, owner = self._target
        if name.endswith(".__new__"):
            cls = self._pick([name.removesuffix(".__new__"), self._pick(list(classes().values()))])
            return f"{name}({cls}, {self._arguments(skip=1)})"
        if owner is None or self._is_static():
            return f"{name}({self._arguments()})"
        attribute, subject = name.rpartition(".")[2], subject or self.subject()
        if inspect.isdatadescriptor(member):
            uses = ["getattr(x, {!r})", "setattr(x, {!r}, {})", "setattr(x, {!r}, {})", "delattr(x, {!r})"]
            return f"(x := {subject}, {self._pick(uses).format(attribute, self._argument(attribute, wrong=True))})"
        if self._chance(0.05):
            return f"{name}({self._anything()}, {self._arguments(skip=1)})"
        return f"(x := {subject}, x.{attribute}({self._arguments(skip=1)}))"

    def subject(self):
        owner = self._target.owner
        if owner is None:
            return "None"
        return self._pick(well_made(owner) if well_made(owner) and self._chance(0.8) else half_made(owner))

    def _is_static(self):
        return isinstance(self._target.member, classmethod | staticmethod) or self._target.name.endswith(".__new__")

    def _function(self):
        return eval(self._target.name, vars(v)) if self._is_static() else self._target.member

    def _chance(self, probability):
        return self._random.random() < probability

    def _anything(self):
        return self._pick(self._pick(_anything()))

    def _arguments(self, skip=0):
        parameters = _parameters_of(self._function())
        if parameters is None:
            return ", ".join(self._anything() for _ in range(self._random.randrange(5)))
        parameters = parameters[skip:]
        culprit, words, by_name = parameters and self._pick(parameters), [], False
        for parameter in parameters:
            wrong = self._chance(0.8 if parameter is culprit else 0.15)
            if not wrong and parameter.default is not parameter.empty and "buf" not in parameter.name:
                by_name = True
                continue
            is_named = parameter.kind == parameter.KEYWORD_ONLY or by_name
            words.append(f"{parameter.name}=" * is_named + self._argument(parameter.name, wrong))
        return ", ".join(words)

    def _argument(self, name, wrong):
        if wrong and self._chance(0.2):
            return self._anything()
        if re.search("buf$|^(mem|memory|location|data|obj)$", name) or self._target.name.endswith("Iagree"):
            return self._buffer(wrong)
        if name in ("origin", "result", "compare"):
            return self._buffer(wrong) if wrong else "fenced(1)"
        if name == "target":
            count, datatype = self._pick(["1", "8", *v.INTEGERS]), self._pick(v.DATATYPES)
            return f"({self._pick(['0', *v.INTEGERS])}, {count}, {datatype})"
        if name == "requests":
            kind = v.tagwire.Request if self._is_native else v.MPI.Request
            return self._list(well_made(kind) + half_made(kind) * wrong, wrong)
        for pattern, right, others, is_list in _PARAMETERS:
            if re.search(pattern, name):
                choices = others + _half_made_like(right) if wrong else [right]
                return self._list(choices, wrong) if is_list else self._pick(choices)
        return self._pick(v.INTEGERS) if wrong else "0"

    def _list(self, choices, wrong):
        length = self._pick([0, 1, 1, 1, 1, 2, 3]) if wrong else 1
        return f"[{', '.join(self._pick(choices) for _ in range(length))}]"

    def _buffer(self, wrong):
        if not wrong:
            return "[fenced(), [8], [0], [MPI.DOUBLE]]" if self._is_w else "fenced()"

        def part(right, others):
            return self._pick(others if self._chance(0.5) else right)

        holder = self._pick(["None", "MPI.BOTTOM"]) if self._chance(0.15) else part(v.GOOD_BUFFERS, v.BUFFERS)
        if self._is_native:
            return self._pick([self._pick(v.BUFFERS), self._list(v.BUFFERS, wrong)])
        if self._chance(0.25 if self._takes_specifications() else 0.9):
            return self._pick(v.BUFFERS)
        count, start = part(["1", "2", "8"], v.INTEGERS), part(["0", "1"], v.INTEGERS)
        datatype = part(v.GOOD_DATATYPES, v.DATATYPES)
        if self._is_v or self._is_w:
            count, start, datatype = f"[{count}]", f"[{start}]", f"[{datatype}]" if self._is_w else datatype
        forms = "[{0}, {3}]", "[{0}, {1}]", "[{0}, {1}, {3}]", "[{0}, ({1}, {2}), {3}]", "[{0}, {1}, {2}, {3}]"
        return self._pick([*forms, *forms, "self_emptying({0}, {3})"]).format(holder, count, start, datatype)

    def _takes_specifications(self):
        return not re.search(r"pack|_mem$|_buffer$|address|agree|^MPI\.buffer", self._target.name, re.IGNORECASE)


def _half_made_like(right):
    kinds = {"W": v.MPI.Comm, "MPI.DOUBLE": v.MPI.Datatype, "MPI.SUM": v.MPI.Op, "MPI.Status()": v.MPI.Status}
    return half_made(kinds[right]) if right in kinds else []


_PARAMETERS = [
    # a pattern for names, a right value, other values, and whether it takes a list of them
    ("^datatypes$", "MPI.DOUBLE", v.DATATYPES, True),
    ("^(datatype|etype|filetype)$", "MPI.DOUBLE", v.DATATYPES, False),
    ("^op$", "MPI.SUM", v.OPS, False),
    ("comm$", "W", v.COMMS, False),
    ("^group", "W.Get_group()", v.GROUPS, False),
    ("^info$", "MPI.INFO_NULL", v.INFOS, False),
    ("^statuses$", "MPI.Status()", v.STATUSES, True),
    ("^status$", "MPI.Status()", v.STATUSES, False),
    ("^errhandler$", "MPI.ERRORS_RETURN", ["MPI.ERRHANDLER_NULL", "W.Create_errhandler(fail)"], False),
    ("_fn$|^func|callback$|^(dumps|loads|initializer)$", "lambda *a: 0", v.FUNCTIONS, False),
    ("^(datarep|name|key|string|code|format|dtype)$", "'external32'", v.TEXTS, False),
    ("^keyval$", "MPI.Comm.Create_keyval()", [*v.INTEGERS, "MPI.Datatype.Create_keyval(fail, fail)"], False),
    ("^item$", "slice(8)", v.INTEGERS + [text for text in v.ODDITIES if text.startswith("slice")], False),
    ("^address$", "WRITABLE", v.INTEGERS, False),
    ("^(count|blocklength|stride|extent|nbytes|size|nnodes)$", "1", v.INTEGERS, False),
    ("^distribs$", "MPI.DISTRIBUTE_CYCLIC", [*v.INTEGERS, "MPI.DISTRIBUTE_BLOCK"], True),
    ("^recvcounts$", "8", v.INTEGERS, True),
    ("(lengths|sizes|dims|dargs|degrees|weights|^index)$", "1", v.INTEGERS, True),
    ("^(objs|sendobj|buffers|iterable)$", "fenced()", v.BUFFERS, True),
    ("^(value|x|y)$", "fenced()", v.BUFFERS, False),
    ("[^s]s$", "0", v.INTEGERS, True),
]
