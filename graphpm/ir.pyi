"""LLVM's IR, as passes see it.

Handles are valid inside a pass, an analysis or a hook, or until an opened module is closed. Misuse
raises `graphpm.Error`, as does a property that an instruction or a type of that kind lacks. Lists
are copies, so the IR may be edited while one is walked. Two handles on one value are equal.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, overload

from graphpm.llvm.location import Location as Location

_Type: TypeAlias = Type | str  # Text is LLVM's: "i32", "ptr", "void (ptr, ...)".
# Where the type is known, plain data makes a constant. None is zero, or a null pointer.
_Operand: TypeAlias = (
    Value | int | float | bytes | Sequence[Any] | Literal["poison", "undef"] | None
)
# A tuple makes a node, a str a string, and an int an i32.
_Node: TypeAlias = Metadata | Sequence[Any]
_Bundles: TypeAlias = Sequence[tuple[str, Sequence[Value]]]

class Type:
    """Equal to its text: `value.type == "i32"`."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def kind(self) -> str:
        """integer, float, pointer, void, array, vector, struct, function, label or other."""
    @property
    def width(self) -> int:
        """Of an integer or float, in bits."""
    @property
    def size(self) -> int:
        """In memory, in bytes."""
    @property
    def alignment(self) -> int:
        """That of the ABI, in bytes."""
    @property
    def is_sized(self) -> bool:
        """Not of void, a function or an opaque struct."""
    @property
    def is_scalable(self) -> bool: ...
    @property
    def address_space(self) -> int: ...
    @property
    def element(self) -> Type: ...
    @property
    def length(self) -> int:
        """Of a scalable vector, the least."""
    @property
    def fields(self) -> list[Type]: ...
    @property
    def offsets(self) -> list[int]:
        """Of a struct's fields, in bytes."""
    @property
    def is_packed(self) -> bool: ...
    @property
    def name(self) -> str:
        """Of a named struct, without the %. Otherwise empty."""
    @property
    def result(self) -> Type: ...
    @property
    def parameters(self) -> list[Type]: ...
    @property
    def is_variadic(self) -> bool: ...

class Value:
    """`str()` gives its IR."""

    name: str
    @property
    def type(self) -> Type: ...
    @property
    def module(self) -> Module: ...
    @property
    def is_erased(self) -> bool: ...
    @property
    def users(self) -> list[Value]:
        """Each once. Only module scope can list a global's."""
    @property
    def uses(self) -> list[tuple[Value, int]]:
        """Each user, with the position of the operand."""
    @property
    def source_variables(self) -> list[Metadata]:
        """The DILocalVariables or DIGlobalVariables whose value or address it is."""
    def replace_all_uses_with(self, replacement: _Operand) -> None: ...

class InlineAssembly(Value):
    @property
    def text(self) -> str: ...
    @property
    def constraints(self) -> str: ...
    @property
    def signature(self) -> Type: ...
    @property
    def flags(self) -> list[str]:
        """Of sideeffect, alignstack, inteldialect and unwind."""

class MetadataOperand(Value):
    """An argument of type `metadata`. To pass one, give a node, a tuple or a str."""

    @property
    def content(self) -> Metadata | Value | str: ...

class Constant(Value):
    @property
    def value(self) -> Any:
        """A signed int, a float, bytes for an array of i8, a list of constants, or None."""
    @property
    def unsigned_value(self) -> int: ...
    @property
    def is_zero(self) -> bool:
        """Whether all its bits are, so not of -0.0."""
    @property
    def is_undefined(self) -> bool:
        """Whether it is undef or poison."""
    @property
    def is_poison(self) -> bool: ...
    @property
    def splat(self) -> Constant | None:
        """What all lanes of a vector are, if they are the same."""
    @property
    def opcode(self) -> str:
        """Of a constant expression, as `Module.expression` takes it. Otherwise empty."""
    @property
    def flags(self) -> list[str]: ...
    @property
    def accessed_type(self) -> Type | None:
        """What a getelementptr indexes."""
    @property
    def in_range(self) -> tuple[int, int] | None: ...
    @property
    def parts(self) -> list[Value]:
        """What an aggregate or a constant expression is made of."""

class Global(Constant):
    """A function, a variable, an alias or an ifunc."""

    linkage: str  # As in IR: "external", "internal", "linkonce_odr" and so on.
    section: str
    # These need module scope, except of a local variable that the pass has just added.
    visibility: str  # "default", "hidden" or "protected".
    unnamed_addr: str  # "", "local_unnamed_addr" or "unnamed_addr".
    tls_model: str  # "", "generaldynamic", "localdynamic", "initialexec" or "localexec".
    is_dso_local: bool
    alignment: int | None
    comdat: str | None
    comdat_selection: str  # "any", "nodeduplicate" and so on.
    @property
    def demangled_name(self) -> str: ...
    @property
    def is_declaration(self) -> bool: ...
    @property
    def value_type(self) -> Type:
        """A function's signature, or what a variable holds. `type` is always a pointer."""
    @property
    def target(self) -> Constant | None:
        """Of an alias or an ifunc."""
    @property
    def metadata(self) -> Attachments: ...
    def erase(self) -> None: ...

class Variable(Global):
    is_constant: bool
    @property
    def initializer(self) -> Constant | None: ...
    @initializer.setter
    def initializer(self, value: _Operand) -> None: ...
    @property
    def is_thread_local(self) -> bool: ...

class Function(Global):
    calling_convention: str  # As in IR: "ccc", "fastcc" and so on.
    personality: Constant | None
    @property
    def blocks(self) -> list[Block]: ...
    @property
    def instructions(self) -> list[Instruction]:
        """Of all blocks."""
    @property
    def entry(self) -> Block: ...
    @property
    def arguments(self) -> list[Argument]: ...
    @property
    def attributes(self) -> Attributes: ...
    @property
    def result_attributes(self) -> Attributes: ...
    @property
    def is_intrinsic(self) -> bool: ...
    @property
    def location(self) -> Location | None: ...
    def add_block(self, name: str = "") -> Block:
        """The first block makes a declaration a definition."""
    def clone(
        self,
        name: str,
        *,
        parameters: Sequence[Argument | _Type] | None = None,
        fixed: dict[Argument, _Operand] | None = None,
        result: _Type | None = None,
    ) -> Function:
        """A copy with internal linkage.

        `parameters` lists the copy's: an argument to keep, or the type of a new one. `fixed` puts
        constants in the place of arguments. A `result` of void drops what it returns; for any other
        type, replace its `ret`s.
        """
    def delete_body(self) -> None:
        """Makes it an external declaration."""

class Argument(Value):
    @property
    def index(self) -> int: ...
    @property
    def function(self) -> Function: ...
    @property
    def attributes(self) -> Attributes: ...

class Block(Value):
    @property
    def function(self) -> Function: ...
    @property
    def instructions(self) -> list[Instruction]: ...
    @property
    def terminator(self) -> Instruction | None: ...
    @property
    def successors(self) -> list[Block]: ...
    @property
    def predecessors(self) -> list[Block]: ...
    def split(self, at: Instruction, name: str = "") -> Block:
        """Moves `at` and what follows to a new block, and jumps there."""
    def split_edge(self, successor: Block, name: str = "") -> Block:
        """A new block on the way there. Phis and loop hints follow, and a landing pad is split."""
    def split_predecessors(self, predecessors: Sequence[Block], name: str = "") -> Block:
        """As `split_edge`, with one block for the edges from all of these."""
    def erase(self) -> None:
        """Also takes it out of its successors' phis."""

class Instruction(Value):
    predicate: str  # Of a comparison.
    alignment: int  # Of a load, a store, an atomic or an alloca, in bytes.
    ordering: str  # Of an access or a fence: "acquire" and so on, or "" if it is not atomic.
    failure_ordering: str  # Of a cmpxchg, whose `ordering` is that on success.
    sync_scope: str
    operation: str  # Of an atomicrmw.
    mask: list[int | None]  # Of a shufflevector. None is poison.
    calling_convention: str
    @property
    def opcode(self) -> str:
        """As in IR: "add", "getelementptr", "br"."""
    @property
    def operands(self) -> Operands: ...
    @property
    def block(self) -> Block: ...
    @property
    def function(self) -> Function: ...
    @property
    def next(self) -> Instruction | None: ...
    @property
    def previous(self) -> Instruction | None: ...
    @property
    def location(self) -> Location | None: ...
    @property
    def frames(self) -> list[Frame]:
        """Its location, then that of the call at which its function was inlined, and so on."""
    @property
    def debug_records(self) -> list[DebugRecord]:
        """Those that stand just before it."""
    def add_debug_record(self, record: DebugRecord) -> None: ...
    @property
    def metadata(self) -> Attachments: ...
    @property
    def flags(self) -> list[str]:
        """As in IR: "nsw", "disjoint", "nnan", "volatile", "tail" and so on, and "atomic"."""
    @flags.setter
    def flags(self, names: Sequence[str]) -> None: ...
    @property
    def cases(self) -> dict[int, Block]:
        """Of a switch, by signed values. Its default is `operands[1]`."""
    @cases.setter
    def cases(self, cases: dict[int, Block]) -> None:
        """Phis are left to you, and branch weights are dropped."""
    @property
    def indices(self) -> list[int]:
        """Of an extractvalue or an insertvalue."""
    @property
    def successors(self) -> list[Block]: ...
    @property
    def unwind_target(self) -> Block | None:
        """Of an invoke, a catchswitch or a cleanupret. None is the caller."""
    @property
    def signature(self) -> Type:
        """Of a call, even one through a pointer."""
    @property
    def is_terminator(self) -> bool: ...
    @property
    def is_call(self) -> bool:
        """True for invoke and callbr as well."""
    @property
    def may_read_memory(self) -> bool: ...
    @property
    def may_write_memory(self) -> bool: ...
    @property
    def has_side_effects(self) -> bool: ...
    @property
    def accessed_type(self) -> Type | None:
        """What a load, a store or an atomic moves, an alloca holds or a getelementptr indexes."""
    @property
    def callee(self) -> Function | None:
        """None unless this is a direct call."""
    @property
    def arguments(self) -> list[Value]:
        """Of a call."""
    @property
    def attributes(self) -> Attributes:
        """Of a call."""
    @property
    def result_attributes(self) -> Attributes: ...
    @property
    def argument_attributes(self) -> list[Attributes]: ...
    @property
    def called(self) -> Value:
        """Of any call: a function, an alias, a pointer or inline assembly."""
    @property
    def bundles(self) -> list[tuple[str, list[Value]]]:
        """A call's operand bundles, each with its tag."""
    def redirect(self, callee: Value, arguments: Sequence[_Operand] | None = None) -> Instruction:
        """Puts another call or invoke in its place. Arguments that stay keep their attributes."""
    def inline(self) -> list[Instruction]:
        """Inlines the call, even a `noinline` one, and gives the calls that this brought in."""
    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        """Of a phi."""
    def add_incoming(self, value: _Operand, block: Block) -> None: ...
    def remove_incoming(self, block: Block) -> None: ...
    def comes_before(self, other: Instruction) -> bool:
        """Within one block."""
    def move_before(self, other: Instruction) -> None: ...
    def erase(self) -> None:
        """It must have no uses."""

class Operands:
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Value]: ...
    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice) -> list[Value]: ...
    def __setitem__(self, index: int, value: _Operand) -> None: ...

class Attributes:
    """A set of names, some of which have values."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def __contains__(self, name: str) -> bool: ...
    def __getitem__(self, name: str) -> str: ...
    def __setitem__(self, name: str, value: str) -> None:
        """For a string attribute, such as "target-cpu"."""
    def add(self, text: str) -> None:
        """In LLVM's syntax: "noinline", "memory(read)", "align 16", "byval(%pair)"."""
    def discard(self, name: str) -> None: ...

class Metadata:
    """A debug node has the fields that LLVM prints for it: `variable["type"]["name"]`.

    A field is a node, a str, an int or a bool. A tag or a set of flags is its text, such as
    "DW_TAG_member". One that LLVM leaves out, for being empty or zero, is not there.
    """

    @property
    def kind(self) -> str:
        """Such as DISubprogram or DILocalVariable, or else tuple."""
    @property
    def is_distinct(self) -> bool: ...
    @property
    def operands(self) -> list[Metadata | Value | str | None]: ...
    @property
    def fields(self) -> dict[str, Any]: ...
    def __getitem__(self, name: str) -> Any: ...
    def __contains__(self, name: str) -> bool: ...
    def get(self, name: str) -> Any: ...

class Frame(NamedTuple):
    function: str  # Its name in the source.
    location: Location
    scope: Metadata  # A DISubprogram, or a block inside one.

class DebugRecord(NamedTuple):
    kind: str  # "value", "declare", "assign", "declare_value" or "label".
    variable: Metadata  # A DILocalVariable, or a DILabel.
    values: tuple[Value, ...]
    expression: Metadata | None
    location: Metadata  # A DILocation.

class Attachments:
    """Metadata by kind, such as "tbaa". For "llvm.loop", None stands for the node itself."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def __contains__(self, kind: str) -> bool: ...
    def __getitem__(self, kind: str) -> Metadata: ...
    def __setitem__(self, kind: str, node: _Node) -> None: ...
    def __delitem__(self, kind: str) -> None: ...
    def get(self, kind: str) -> Metadata | None: ...

class Module:
    @property
    def name(self) -> str: ...
    @property
    def source_file(self) -> str: ...
    @property
    def triple(self) -> str: ...
    @property
    def data_layout(self) -> str: ...

    # At any scope.
    def type(self, text: _Type) -> Type: ...
    def constant(self, type: _Type, value: _Operand) -> Constant: ...
    def expression(
        self,
        opcode: str,
        parts: Sequence[_Operand],
        *,
        type: _Type | None = None,
        flags: Sequence[str] = (),
        in_range: tuple[int, int] | None = None,
    ) -> Constant:
        """A constant expression, which LLVM may fold.

        `type` is what a getelementptr indexes, or what a cast or a splat gives. The others take
        none: add, sub, xor, blockaddress, dso_local_equivalent and no_cfi.
        """
    def inline_assembly(
        self, text: str, constraints: str, type: _Type, *, flags: Sequence[str] = ("sideeffect",)
    ) -> InlineAssembly:
        """For `Builder.call`."""
    def node(self, items: _Node, *, distinct: bool = False) -> Metadata:
        """In a distinct one, a None at the start stands for the node itself."""
    def declare(self, name: str, type: _Type, attributes: str = "") -> Function:
        """The function of that name, which is declared with `attributes` if there is none."""
    def declare_variable(
        self, name: str, type: _Type, *, thread_local: bool = False, address_space: int = 0
    ) -> Variable:
        """The variable of that name, which is declared as external if there is none."""
    def add_string(self, text: str, *, address_space: int = 0) -> Variable: ...
    def add_variable(
        self,
        name: str,
        type: _Type,
        initializer: _Operand = None,
        *,
        constant: bool = False,
        linkage: str = "internal",
        address_space: int = 0,
        thread_local: bool = False,
    ) -> Variable:
        """Always a new one: a local's name gets a number if it is taken."""

    # At module scope only.
    @property
    def functions(self) -> list[Function]: ...
    @property
    def variables(self) -> list[Variable]: ...
    @property
    def globals(self) -> list[Global]: ...
    def get(self, name: str) -> Global | None: ...
    def add_alias(self, name: str, target: Constant, *, linkage: str = "external") -> Global: ...
    def add_struct(
        self, name: str, fields: Sequence[_Type] | None, *, packed: bool = False
    ) -> Type:
        """With None for its fields, it is opaque."""
    def add_constructor(self, function: Function, priority: int = 65535) -> None: ...
    def add_destructor(self, function: Function, priority: int = 65535) -> None: ...
    def keep(self, symbol: Global) -> None:
        """Adds it to llvm.used."""
    def named_metadata(self, name: str) -> list[Metadata]: ...
    def add_named_metadata(self, name: str, node: _Node) -> None: ...

    # Of one that `graphpm.Module.open` has given.
    def close(self) -> None:
        """Verifies and keeps the edits. An exception in a `with` block drops them."""
    def __enter__(self) -> Module: ...
    def __exit__(self, *raised: object) -> None: ...

class Builder:
    """Inserts instructions at one place, in order. They take the source location of that place."""

    @staticmethod
    def before(instruction: Instruction) -> Builder: ...
    @staticmethod
    def after(instruction: Instruction) -> Builder: ...
    @staticmethod
    def at_start(block: Block) -> Builder:
        """After any phis and landing pad."""
    @staticmethod
    def at_end(block: Block) -> Builder:
        """Before the terminator, if there is one."""
    def unary(self, opcode: str, value: Value) -> Instruction: ...
    def freeze(self, value: Value) -> Instruction: ...
    def binary(self, opcode: str, left: _Operand, right: _Operand) -> Instruction: ...
    def compare(self, predicate: str, left: _Operand, right: _Operand) -> Instruction: ...
    def cast(self, opcode: str, value: Value, type: _Type) -> Instruction: ...
    def select(self, condition: Value, then: _Operand, otherwise: _Operand) -> Instruction: ...
    def alloca(
        self,
        type: _Type,
        count: Value | int = 1,
        *,
        align: int | None = None,
        address_space: int | None = None,
    ) -> Instruction: ...
    def load(
        self, type: _Type, pointer: Value, *, volatile: bool = False, align: int | None = None
    ) -> Instruction: ...
    def store(
        self, value: Value, pointer: Value, *, volatile: bool = False, align: int | None = None
    ) -> Instruction: ...
    def gep(self, type: _Type, pointer: Value, indices: Sequence[Value | int]) -> Instruction: ...
    def call(
        self,
        callee: Value,
        arguments: Sequence[_Operand] = (),
        *,
        type: _Type | None = None,
        bundles: _Bundles = (),
    ) -> Instruction: ...
    def atomic(
        self,
        operation: str,
        pointer: Value,
        value: Value,
        *,
        ordering: str = "seq_cst",
        scope: str = "",
    ) -> Instruction:
        """An atomicrmw."""
    def compare_exchange(
        self,
        pointer: Value,
        expected: _Operand,
        new: _Operand,
        *,
        ordering: str = "seq_cst",
        scope: str = "",
    ) -> Instruction: ...
    def fence(self, *, ordering: str = "seq_cst", scope: str = "") -> Instruction: ...
    def extract_value(self, aggregate: Value, index: int | Sequence[int] | Value) -> Instruction:
        """From a struct or an array, by a path of indices; or one lane of a vector."""
    def insert_value(
        self, aggregate: Value, index: int | Sequence[int] | Value, value: _Operand
    ) -> Instruction: ...
    def shuffle(
        self, left: _Operand, right: _Operand, mask: Sequence[int | None]
    ) -> Instruction: ...
    def va_arg(self, list: Value, type: _Type) -> Instruction: ...
    def phi(self, type: _Type) -> Instruction: ...
    def jump(self, target: Block) -> Instruction: ...
    def branch(self, condition: Value, then: Block, otherwise: Block) -> Instruction: ...
    def switch(self, value: Value, cases: dict[int, Block], default: Block) -> Instruction: ...
    def ret(self, value: _Operand = None) -> Instruction: ...
    def unreachable(self) -> Instruction: ...
    def indirect_branch(self, address: Value, targets: Sequence[Block]) -> Instruction: ...
    def call_branch(
        self, callee: Value, arguments: Sequence[_Operand], normal: Block, others: Sequence[Block]
    ) -> Instruction:
        """A callbr, as for `asm goto`."""
    def if_then(self, condition: Value, *, unlikely: bool = False) -> Builder:
        """Splits the block here. What the new builder inserts runs only under the condition."""
    def clone(self, instruction: Instruction) -> Instruction: ...

    # Exceptions. The function needs a `personality`.
    def invoke(
        self,
        callee: Value,
        arguments: Sequence[_Operand],
        normal: Block,
        unwind: Block,
        *,
        type: _Type | None = None,
        bundles: _Bundles = (),
    ) -> Instruction: ...
    def landing_pad(
        self,
        clauses: Sequence[Constant | None] = (),
        *,
        type: _Type = "{ ptr, i32 }",
        cleanup: bool = False,
    ) -> Instruction:
        """A clause is a type to catch, None to catch all, or an array for a filter."""
    def resume(self, value: Value) -> Instruction: ...
    def catch_switch(
        self, parent: Value | None, handlers: Sequence[Block], unwind: Block | None = None
    ) -> Instruction: ...
    def catch_pad(self, parent: Instruction, arguments: Sequence[Value] = ()) -> Instruction: ...
    def cleanup_pad(
        self, parent: Value | None = None, arguments: Sequence[Value] = ()
    ) -> Instruction: ...
    def catch_return(self, pad: Instruction, target: Block) -> Instruction: ...
    def cleanup_return(self, pad: Instruction, unwind: Block | None = None) -> Instruction: ...
