"""LLVM's IR, as passes see it.

Handles are valid only inside a pass, an analysis or a hook. Misuse raises `graphpm.Error`. Lists
are copies, so the IR may be edited while one is walked. Two handles on one value are equal.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

from graphpm.llvm.location import Location as Location

_Type: TypeAlias = Type | str  # Text is LLVM's: "i32", "ptr", "void (ptr, ...)".
# Where the type is known, plain data makes a constant. None is zero, or a null pointer.
_Operand: TypeAlias = Value | int | float | bytes | Sequence[Any] | Literal["poison"] | None
# A tuple makes a node, a str a string, and an int an i32.
_Node: TypeAlias = Metadata | tuple[Any, ...]

class Type:
    """Equal to its text: `value.type == "i32"`. A property that its kind lacks raises."""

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
    def address_space(self) -> int: ...
    @property
    def element(self) -> Type: ...
    @property
    def length(self) -> int: ...
    @property
    def fields(self) -> list[Type]: ...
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
    def replace_all_uses_with(self, replacement: _Operand) -> None: ...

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
    def parts(self) -> list[Value]:
        """What an aggregate or a constant expression is made of."""

class Global(Constant):
    """A function, a variable, an alias or an ifunc."""

    linkage: str  # As in IR: "external", "internal", "linkonce_odr" and so on.
    section: str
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
    def clone(self, name: str) -> Function:
        """A copy with internal linkage."""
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
    def erase(self) -> None:
        """Also takes it out of its successors' phis."""

class Instruction(Value):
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
    def alignment(self) -> int:
        """Of a load, a store, an atomic or an alloca, in bytes."""
    @alignment.setter
    def alignment(self, size: int) -> None: ...
    @property
    def ordering(self) -> str:
        """Of an access or a fence: "acquire" and so on, or "". Of a cmpxchg, that on success."""
    @property
    def operation(self) -> str:
        """Of an atomicrmw."""
    @property
    def indices(self) -> list[int]:
        """Of an extractvalue or an insertvalue."""
    @property
    def mask(self) -> list[int | None]:
        """Of a shufflevector. None is poison."""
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
    def predicate(self) -> str:
        """Of a comparison."""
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
    def __getitem__(self, index: int) -> Value: ...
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
        """In LLVM's syntax: "noinline", "memory(read)", "align 16"."""
    def discard(self, name: str) -> None: ...

class Metadata:
    @property
    def operands(self) -> list[Metadata | Value | str | None]: ...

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
    def add_constructor(self, function: Function, priority: int = 65535) -> None: ...
    def add_destructor(self, function: Function, priority: int = 65535) -> None: ...
    def keep(self, symbol: Global) -> None:
        """Adds it to llvm.used."""
    def named_metadata(self, name: str) -> list[Metadata]: ...
    def add_named_metadata(self, name: str, node: _Node) -> None: ...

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
    def binary(self, opcode: str, left: _Operand, right: _Operand) -> Instruction: ...
    def compare(self, predicate: str, left: _Operand, right: _Operand) -> Instruction: ...
    def cast(self, opcode: str, value: Value, type: _Type) -> Instruction: ...
    def select(self, condition: Value, then: _Operand, otherwise: _Operand) -> Instruction: ...
    def alloca(self, type: _Type) -> Instruction: ...
    def load(
        self, type: _Type, pointer: Value, *, volatile: bool = False, align: int | None = None
    ) -> Instruction: ...
    def store(
        self, value: Value, pointer: Value, *, volatile: bool = False, align: int | None = None
    ) -> Instruction: ...
    def gep(self, type: _Type, pointer: Value, indices: Sequence[Value | int]) -> Instruction: ...
    def call(
        self, callee: Value, arguments: Sequence[_Operand] = (), *, type: _Type | None = None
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
    def extract_value(self, aggregate: Value, index: int) -> Instruction:
        """From a struct, an array or a vector."""
    def insert_value(self, aggregate: Value, index: int, value: _Operand) -> Instruction: ...
    def phi(self, type: _Type) -> Instruction: ...
    def jump(self, target: Block) -> Instruction: ...
    def branch(self, condition: Value, then: Block, otherwise: Block) -> Instruction: ...
    def switch(self, value: Value, cases: dict[int, Block], default: Block) -> Instruction: ...
    def ret(self, value: _Operand = None) -> Instruction: ...
    def unreachable(self) -> Instruction: ...
    def clone(self, instruction: Instruction) -> Instruction: ...
