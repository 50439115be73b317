"""The C++ bridge. It is mechanism only, and releases the GIL for all of LLVM's work."""

from collections.abc import Callable, Sequence, Set
from typing import Any, TypeAlias, TypeVar

from graphpm import ir as ir
from graphpm.llvm.target import PipelineSpec, Target

LLVM_VERSION: str
DIRECT_MARK: str
POSITION_BYTES: int

_Answer = TypeVar("_Answer")
_Options: TypeAlias = Sequence[tuple[str, str]]
_Host: TypeAlias = Callable[[str, Visit], bool | None]
_Hook: TypeAlias = Callable[[Event], str | None]
# These two are as in shard.h.
_SplitPlan: TypeAlias = tuple[bool, bool, list[str], list[int], list[int], list[int], str, bool]
_JoinPlan: TypeAlias = tuple[list[tuple[str, str]], list[str], list[bool], list[list[int]]]
_RegionSymbol: TypeAlias = tuple[str, int, int, int, Sequence[int]]
# Name, flags, entry size, group, bytes, and each relocation's offset, type, symbol and addend.
_Section: TypeAlias = tuple[str, int, int, str, bytes, list[tuple[int, int, int, int]]]
# Name, st_info, st_other, section, value and size. -1 is no section, and no symbol.
_Symbol: TypeAlias = tuple[str, int, int, int, int, int]

class LLVMError(Exception): ...
class FatalError(LLVMError): ...

class Cancellation:
    def request(self) -> None: ...

class PassNode:
    text: str
    scope: str
    point: str
    guard: str
    children: list[PassNode]

class PassRecord:
    index: int
    runs: int
    changes: int
    seconds: float
    computed: dict[str, dict[str, int]]
    invalidated: dict[str, int]
    skipped: dict[str, int]
    growth: int
    analysis_seconds: dict[str, float]

class Watch:
    """watch.h explains this and `Event`."""

    passes: bool
    analyses: bool
    functions: set[str]
    detail: bool
    remarks: Sequence[str]
    record_remarks: str | None
    hotness: int | None
    recorded: str
    seconds: dict[str, float]

class Event:
    """Good only until the hook returns. No names stand for all functions."""

    kind: str
    text: str
    name: str
    index: int
    adaptor: bool
    flag: bool
    scope: str  # Empty if the pass has deleted the unit.
    unit: str
    size: int
    functions: list[str]
    def has_any(self, names: Set[str], /) -> bool: ...
    def print(self, names: Set[str], /) -> str: ...
    def print_module(self, names: Set[str], /) -> str: ...
    def print_definition(self, name: str, /) -> str: ...
    def fault(self) -> str: ...
    def visit(self, host: _Host, read_only: str, /) -> None: ...

class SymbolTable:
    names: list[str]
    flags: list[int]
    sizes: list[int]
    digests: list[int]
    refs: list[list[int]]
    calls: list[list[int]]
    entry_counts: dict[int, int]
    ties: dict[str, list[list[int]]]
    units: list[list[int]]
    asm_texts: list[str]
    inline_asm: dict[int, list[int]]
    asm_operands: dict[int, list[int]]
    module_asm: str

class Outline:
    identifier: str
    triple: str
    functions: int
    position_independent: bool
    debug_info: bool
    plain_dwarf: bool
    intrinsics: list[str]
    named_metadata: list[str]
    module_flags: list[str]
    function_attributes: list[str]

class Skeleton:
    """regions/skeleton.h explains this, and regions/program.h the next."""

    bitcode: bytes
    names: bytes
    excerpt: bytes
    outline: Outline
    source: str
    assembly: str
    has_macros: bool

class Program:
    symbols: SymbolTable
    inputs: list[int]
    input_names: list[str]
    decided: list[int]
    attributes: list[list[int]]

class Triple:
    normalized: str
    arch: str
    os: str
    format: str

class BitcodeInfo:
    triple: str
    modules: int
    defined: list[str]
    undefined: list[str]
    local: list[str]

class ArchiveMember:
    name: str
    data: bytes

class Visit:
    """Open while Python runs a pass; see session.h."""

    index: int
    module: ir.Module
    functions: list[ir.Function]
    loop: tuple[Any, ...]
    edited: bool
    def read_only(
        self, reason: str, function: ir.Function | None, action: Callable[[], _Answer], /
    ) -> _Answer: ...
    def stamps(self, function: ir.Function, /) -> tuple[int, int]: ...
    def finish(self, keeps_cfg: bool, /) -> list[ir.Function]: ...

class IRModule:
    """A module with its own context. One thread at a time may use it."""

    def close(self) -> None: ...
    def take_warnings(self) -> list[str]: ...
    def verify_input(self) -> None: ...
    def verify_output(self) -> None: ...
    def outline(self) -> Outline: ...
    def instructions(self) -> int: ...
    def has_fewer_than(self, instructions: int, /) -> bool: ...
    def summarize(self) -> SymbolTable: ...
    def forbidden_calls(self, missing: Sequence[str], /) -> list[str]: ...
    def set_cpu(self, cpu: str, features: str, /) -> None: ...

    # Passes. Analyses stay cached from one `run` to the next.
    def use_options(self, options: _Options, /) -> None: ...
    def load_pipeline(self, pipeline: PipelineSpec, target: Target, /) -> None: ...
    def run(
        self,
        slices: Sequence[tuple[int, Sequence[int]]],
        only: set[int] | None,
        range: tuple[int, int],
        cancel: Cancellation | None,
        host: _Host | None,
        watch: Watch | None = None,
        hook: _Hook | None = None,
    ) -> list[PassRecord]: ...
    def visit(self, host: _Host, /) -> None: ...
    def ended_stamps(self) -> list[tuple[int, int]]: ...
    def run_text(self, passes: str, /) -> None: ...

    # Output.
    def bitcode(self, use_list_order: bool = True) -> bytes: ...
    def shard_bitcode(self) -> bytes: ...
    def merge_bitcode(self) -> bytes: ...
    def lto_bitcode(self, opt_options: _Options, /) -> bytes: ...
    def text(self) -> bytes: ...
    def emit(
        self, target: Target, assembly: bool, watch: Watch | None = None, hook: _Hook | None = None
    ) -> tuple[bytes, bytes]: ...

    # As a parent of shards; see shard.h.
    def begin_split(self, plan: _SplitPlan, preview: str, carry_globals_aa: bool) -> None: ...
    def extract(
        self,
        number: int,
        owned: Sequence[int],
        readable: Sequence[int],
        visible: Sequence[int],
        remainder: bool,
        /,
    ) -> bytes: ...
    def join_plan(self) -> _JoinPlan: ...
    def splice(self, number: int, bitcode: bytes, /) -> None: ...
    def finish_split(self, sweep: Sequence[int], inlined: dict[int, int], /) -> None: ...

    # As a shard.
    def begin_imports(self) -> None: ...  # This and the next five: see import.h.
    def missing_bodies(self) -> list[tuple[int, bool, bool]]: ...
    def take_bodies(
        self, number: int, bitcode: bytes, ids: Sequence[int], own: bool, /
    ) -> None: ...
    def begin_walk(self, private: Sequence[int], /) -> None: ...
    def end_walk(self, number: int, /) -> tuple[dict[int, int], dict[int, int]]: ...
    def owned_calls(self) -> dict[int, list[int]]: ...
    def unload_pipeline(self) -> None: ...
    def pin(self, dead: set[str], /) -> None: ...
    def refine_context(self) -> None: ...
    def unpin(self) -> None: ...
    def seal(self, position_independent: bool, /) -> list[str]: ...

def read_input(data: bytes, name: str, triple: str, opt_options: _Options, /) -> IRModule: ...
def read_own(bitcode: bytes, name: str, /) -> IRModule: ...
def merge(
    inputs: Sequence[tuple[str, bytes, Sequence[tuple[str, str]]]],
    settings: tuple[int, bool, bool, bool, bool, str, Sequence[str]],
    triple: str,
    options: _Options,
    /,
) -> tuple[IRModule, list[str]]: ...
def describe(pipeline: PipelineSpec, target: Target, options: _Options, /) -> list[PassNode]: ...
def load_plugin(path: str, /) -> None: ...
def known_options() -> dict[str, bool]: ...
def pass_registry() -> str: ...
def parse_triple(text: str, /) -> Triple: ...
def host_triple() -> str: ...
def target_triples() -> list[str]: ...
def identify(data: bytes, /) -> str: ...
def bitcode_producer(bitcode: bytes, /) -> str: ...
def bitcode_triple(bitcode: bytes, /) -> str: ...
def is_thin_bitcode(bitcode: bytes, /) -> bool: ...
def inspect_bitcode(bitcode: bytes, /) -> BitcodeInfo: ...
def convert_thin_bitcode(bitcode: bytes, /) -> tuple[bytes, str]: ...
def read_archive(path: str, /) -> list[ArchiveMember]: ...
def write_archive(members: Sequence[tuple[str, bytes]], /) -> bytes: ...
def join_objects(
    objects: Sequence[bytes], plan: _JoinPlan, dead: Sequence[str], missing: Set[str], /
) -> bytes: ...
def read_object(data: bytes, /) -> tuple[list[_Section], list[_Symbol]]: ...
def join_bitcode(
    shards: Sequence[tuple[bytes, Sequence[str]]], renamed: Sequence[tuple[str, str]], /
) -> bytes: ...
def release_free_memory() -> None: ...
def demangle(name: str, /) -> str: ...

# See regions/.
def make_skeleton(
    bitcode: bytes, place: int, largest_function: int, largest_constant: int, /
) -> Skeleton: ...
def number_statics(merged: IRModule, lists: Sequence[bytes], /) -> None: ...
def describe_program(merged: IRModule, /) -> Program: ...
def region_names(merged: IRModule, ids: Sequence[int], kept: Sequence[int], /) -> list[str]: ...
def region_header(merged: IRModule, names: Sequence[str], remainder: bool, /) -> bytes: ...
def join_plan_of_regions(merged: IRModule, names: Sequence[str], /) -> _JoinPlan: ...
def assemble_region(
    header: bytes,
    preamble: str,
    bitcode: Sequence[bytes],
    inputs: Sequence[tuple[int, bool, list[tuple[str, str]], list[str]]],
    symbols: Sequence[_RegionSymbol],
    aliases: Sequence[tuple[str, str]],
    options: _Options,
    /,
) -> tuple[IRModule, list[int], list[str]]: ...
def drop_imported_functions(region: IRModule, /) -> None: ...
def seal_region(
    region: IRModule, symbols: Sequence[_RegionSymbol], position_independent: bool, /
) -> list[str]: ...

# See position.h.
def position() -> str: ...
def share_position(descriptor: int, /) -> None: ...
def guarded(action: Callable[[], _Answer], last_words: Callable[[int], object], /) -> _Answer: ...

# For a Python pass or analysis that is running.
def link_builtins(module: ir.Module, library: bytes, name: str, /) -> None: ...
def dominators(function: ir.Function, /) -> dict[ir.Block, ir.Block | None]: ...
def post_dominators(function: ir.Function, /) -> dict[ir.Block, ir.Block | None]: ...
def loops(function: ir.Function, /) -> list[tuple[Any, ...]]: ...
def trip_counts(function: ir.Function, /) -> dict[ir.Block, int]: ...
def block_frequencies(function: ir.Function, /) -> dict[ir.Block, float]: ...
def alias(
    function: ir.Function,
    a: ir.Value,
    size_a: int | None,
    b: ir.Value,
    size_b: int | None,
    accesses: bool,
    /,
) -> int: ...
def mod_ref(
    function: ir.Function, by: ir.Instruction, pointer: ir.Value, size: int | None, /
) -> int: ...
def calls(function: ir.Function, /) -> tuple[list[str | None], bool]: ...
