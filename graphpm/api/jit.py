"""Compiles a module into this process, so that Python can call its functions.

ctypes knows neither LLVM's calling conventions nor its types. So the module gets a wrapper for each
kind of function, which loads the arguments from memory, makes the call and stores the result. One
table has the addresses of the wrappers and the functions, which makes local ones callable too.
"""

import ctypes
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from graphpm import ir
from graphpm.api.jit_values import Layout, address_of, layout_of
from graphpm.api.opened import open_source
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.llvm.target import Target

_TABLE = "graphpm.jit.table"
_RUNTIMES = ("libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1")
_OF_ORC = ("__dso_handle", "__cxa_atexit", "atexit", "_GLOBAL_OFFSET_TABLE_")
_ABI = ("zeroext", "signext", "inreg", "nest", "byval", "sret", "byref", "align")
_WRAPPER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


class _Shape(NamedTuple):
    """How to call a kind of function."""

    wrapper: int  # Its place in the table.
    slots: list[tuple[int, Layout]]  # Where the arguments go in memory, and then the result.


class Compiled(Mapping[str, Any]):
    """By name, each function that the module defines. They keep the code alive."""

    def __init__(
        self, source: Source, libraries: Iterable[StrPath], symbols: Mapping[str, object]
    ) -> None:
        self._name = source.name
        self._alive: list[object] = []
        self._functions: dict[str, tuple[int, _Shape]] = {}
        self._refused: dict[str, str] = {}
        opened = [*map(_library, (*libraries, *_RUNTIMES))]
        self._alive += opened
        found = {name: self._given(name, value) for name, value in symbols.items()}

        def find(name: str) -> int | None:
            holders = (library[name] for library in opened if _has(library, name))
            return found.get(name) or ctypes.cast(next(holders, 0), ctypes.c_void_p).value

        host, prepared = _native.host_triple(), list[bytes]()
        with open_source(source, prepared.append, _own_triple(source, host)) as module:
            for name in symbols:
                if not (symbol := module.get(name)) or not _is_external(symbol):
                    raise Error(f"{source.name}: symbols= has '{name}', which it does not declare")
            missing = [one for one in module.globals if _is_needed(one) and not find(one.name)]
            constructors = self._prepare(module, missing)
        with blame(source.name):
            code = _native.read_own(prepared[0], source.name)
            code.use_options([("emulated-tls", "true")])
            data, _ = code.emit(Target(code.outline().triple, relocation="pic", level=2), False)
            needed = [s[0] for s in _native.read_object(data)[1] if s[0] and s[3] < 0 and s[1] >> 4]
            self._code = _native.LoadedObject(
                data, [(name, find(name) or 0) for name in needed if name not in _OF_ORC]
            )
            self._table = ctypes.cast(self._code.address(_TABLE), ctypes.POINTER(ctypes.c_void_p))
        for name in constructors:
            self[name]()

    def _given(self, name: str, value: object) -> int:
        try:
            return address_of(value, self._alive)
        except TypeError:
            raise Error(f"symbols= needs a ctypes function or a buffer for '{name}'") from None

    def _prepare(self, module: ir.Module, missing: list[ir.Global]) -> list[str]:
        """Adds the wrappers and the table. Returns the constructors, in order."""
        for symbol in missing:
            why = f"it needs '{symbol.name}', which neither libraries= nor symbols= has"
            self._refused |= dict.fromkeys(_reaching(symbol), why)
        for symbol in module.globals:
            if _is_external(symbol) and symbol.name not in _OF_ORC:  # It may be far from the code.
                symbol.visibility, symbol.is_dso_local = "default", False
        table, shapes = list[ir.Function](), dict[object, _Shape]()
        for fn in [fn for fn in module.functions if fn.name and not _is_external(fn)]:
            kind = _kind_of(fn)
            try:
                if kind not in shapes:
                    wrapper, slots = _wrap(fn, len(shapes))
                    shapes[kind] = _Shape(len(table), slots)
                    table.append(wrapper)
            except Error as problem:
                self._refused[fn.name] = str(problem)
            else:
                self._functions[fn.name] = len(table), shapes[kind]
                table.append(fn)
        module.add_variable(_TABLE, f"[{len(table) + 1} x ptr]", [*table, None], linkage="external")
        constructors = _take_list(module, "llvm.global_ctors")
        _take_list(module, "llvm.global_dtors")
        return constructors

    def __getitem__(self, name: str) -> Any:
        if name in self._refused:
            raise Error(f"{self._name}: '{name}' cannot be called: {self._refused[name]}")
        if name not in self._functions:
            raise _NoSuchFunction(f"{self._name}: it defines no function '{name}'")
        place, shape = self._functions[name]
        *parameters, (end, result) = shape.slots

        def call(*arguments: object) -> Any:
            if len(arguments) != len(parameters):
                raise Error(f"'{name}' takes {len(parameters)} arguments, not {len(arguments)}")
            frame, alive = ctypes.create_string_buffer(end + result.size + 1), list[object]()
            memory = memoryview(frame).cast("B")
            for (offset, layout), argument in zip(parameters, arguments, strict=True):
                layout.write(argument, memory[offset:], alive)
            _WRAPPER(self._table[shape.wrapper])(self._table[place], frame)
            return result.read(memory[end:])

        return call

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._functions if name not in self._refused)

    def __contains__(self, name: object) -> bool:
        return name in self._functions and name not in self._refused

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _NoSuchFunction(Error, KeyError):
    __str__ = Error.__str__


def _own_triple(source: Source, host: str) -> str:
    own = source.parse().outline().triple or host
    theirs, ours = map(_native.parse_triple, (own, host))
    if theirs.arch != ours.arch or theirs.format != ours.format:
        raise Error(f"{source.name}: it is for {own}, and cannot run on {host}")
    return own


def _library(path: StrPath) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(Path(path).absolute() if Path(path).is_file() else path))
    except OSError as problem:
        raise Error(str(problem)) from None


def _has(library: ctypes.CDLL, name: str) -> bool:
    try:
        return bool(library[name])
    except AttributeError:
        return False


def _is_external(symbol: ir.Global) -> bool:
    return symbol.is_declaration or symbol.linkage == "available_externally"


def _is_needed(symbol: ir.Global) -> bool:
    optional = symbol.linkage == "extern_weak" or symbol.name.startswith("llvm.")
    return _is_external(symbol) and not optional and symbol.name not in _OF_ORC


def _reaching(symbol: ir.Global) -> set[str]:
    """The symbols from which calls or addresses lead to it."""
    seen: set[ir.Value] = set()
    pending: list[ir.Value] = [symbol]
    while pending:
        users = {u.function if isinstance(u, ir.Instruction) else u for u in pending.pop().users}
        pending += users - seen
        seen |= users
    return {one.name for one in seen if isinstance(one, ir.Function)}


def _abi(attributes: ir.Attributes) -> str:
    texts = ((name, attributes[name]) for name in _ABI if name in attributes)
    return " ".join(f"{name}({value})" if value else name for name, value in texts)


def _kind_of(fn: ir.Function) -> object:
    """Functions of one kind are called alike. Features decide how vectors are passed."""
    of_values = [*(_abi(one.attributes) for one in fn.arguments), _abi(fn.result_attributes)]
    return fn.value_type, fn.calling_convention, *of_values, *_features(fn).items()


def _features(fn: ir.Function) -> dict[str, str]:
    keys = "target-cpu", "target-features", "min-legal-vector-width"
    return {key: fn.attributes[key] for key in keys if key in fn.attributes}


def _wrap(fn: ir.Function, number: int) -> tuple[ir.Function, list[tuple[int, Layout]]]:
    signature = fn.value_type
    if signature.is_variadic:
        raise Error("it is variadic")
    *layouts, returned = map(layout_of, [*signature.parameters, signature.result])
    layouts.append(returned._replace(unsigned="zeroext" in fn.result_attributes))
    slots, offset = [], 0
    for layout in layouts:
        slots.append((offset, layout))
        offset += layout.size
    wrapper = fn.module.declare(f"graphpm.jit.call.{number}", "void (ptr, ptr)")
    for key, value in _features(fn).items():
        wrapper.attributes[key] = value
    callee, frame = wrapper.arguments
    build = ir.Builder.at_end(wrapper.add_block())
    *places, result = (build.gep("i8", frame, [offset]) for offset, _ in slots)
    given = [build.load(t, at, align=1) for t, at in zip(signature.parameters, places, strict=True)]
    call = build.call(callee, given, type=signature)
    call.calling_convention = fn.calling_convention
    for attributes, argument in zip(call.argument_attributes, fn.arguments, strict=True):
        attributes.add(_abi(argument.attributes))
    if signature.result != "void":
        build.store(call, result, align=1)
    build.ret()
    return wrapper, slots


def _take_list(module: ir.Module, name: str) -> list[str]:
    """Erases a list of constructors or destructors, and returns their names by priority."""
    listed = module.get(name)
    if not isinstance(listed, ir.Variable) or not listed.initializer:
        return []
    entries = sorted((one.value for one in listed.initializer.parts), key=lambda e: e[0].value)  # type: ignore[attr-defined]
    names = [entry[1].name for entry in entries if entry[1].name]
    listed.erase()
    return names
