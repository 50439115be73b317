"""LLVM's IR, as Python passes see it.

Each object is a handle on a part of the IR. A handle is valid inside the pass, analysis or hook
that got it, or until an opened module is closed. Two handles on one value are equal. Lists are
copies, so you may edit the IR while you walk one.

Misuse raises `graphpm.Error`. So does reading a property that an instruction or a type of that kind
lacks, such as the `predicate` of an `add`.

Some members need module scope, which means a module pass, a module analysis or a module that
`graphpm.Module.open` has given. A function, loop or CGSCC pass may run on a part of the module, and
so cannot use those members.

A result of the type `Union[X, Any]` is nearly always an `X`, so a type checker asks for no test of
it. Its description says what else it can be.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, Union, overload

from typing_extensions import override

from graphpm.llvm.location import Location as Location
from graphpm.llvm.location import Symbol as Symbol

# Jedi cannot read `X | Any`, so such types are written with `Union`.

_Type: TypeAlias = Type | str
"""A type, or its text in LLVM's syntax, such as `"i32"`, `"ptr"` or `"void (ptr, ...)"`."""
_Operand: TypeAlias = (
    Value | int | float | bytes | Sequence[Any] | Literal["poison", "undef"] | None
)
"""A value, or plain Python data from which graphpm makes a constant. Plain data works wherever the
type is known from the context. `None` is zero, or a null pointer."""
_Node: TypeAlias = Metadata | Sequence[Any]
"""A metadata node, or a tuple that makes one. In the tuple, a tuple makes a node, a `str` makes a
string, and an `int` makes an `i32`."""
_Bundles: TypeAlias = Sequence[tuple[str, Sequence[Value]]]
"""The operand bundles of a call, each as its tag and its operands."""

class Type:
    """A type of LLVM's. It is equal to its text, so `value.type == "i32"` works."""

    def __eq__(self, other: object) -> bool:
        """Whether the other is the same type, or is this type's text."""
    def __hash__(self) -> int: ...
    @property
    def kind(self) -> str:
        """One of `integer`, `float`, `pointer`, `void`, `array`, `vector`, `struct`, `function`,
        `label` and `other`."""
    @property
    def width(self) -> int:
        """The width of an integer or floating-point type, in bits."""
    @property
    def size(self) -> int:
        """The number of bytes that a value of this type takes in memory, with its padding."""
    @property
    def alignment(self) -> int:
        """The alignment that the target's ABI gives this type, in bytes."""
    @property
    def is_sized(self) -> bool:
        """Whether the type has a size. `void`, function types and opaque structs have none."""
    @property
    def is_scalable(self) -> bool:
        """Whether it is, or contains, a scalable vector such as `<vscale x 4 x i32>`."""
    @property
    def address_space(self) -> int:
        """The address space of a pointer type."""
    @property
    def element(self) -> Type:
        """The element type of an array or a vector."""
    @property
    def length(self) -> int:
        """The number of elements of an array or a vector. For a scalable vector, it is the
        minimum."""
    @property
    def fields(self) -> list[Type]:
        """The types of a struct's fields."""
    @property
    def offsets(self) -> list[int]:
        """The offset of each field of a struct, in bytes."""
    @property
    def is_packed(self) -> bool:
        """Whether a struct is packed, so that it has no padding."""
    @property
    def name(self) -> str:
        """The name of a named struct, without the `%`. For any other type it is empty."""
    @property
    def result(self) -> Type:
        """The return type of a function type."""
    @property
    def parameters(self) -> list[Type]:
        """The parameter types of a function type."""
    @property
    def is_variadic(self) -> bool:
        """Whether a function type takes further arguments after its parameters."""

class Value:
    """Anything that can be an operand. `str()` gives its IR."""

    name: str
    """Its name without the `%` or `@`, which is empty if it has none. Renaming a global needs
    module scope."""
    @property
    def type(self) -> Type:
        """The type of the value. For an instruction, it is the type of the result."""
    @property
    def module(self) -> Module:
        """The module that the value belongs to."""
    @property
    def is_erased(self) -> bool:
        """Whether the value has been erased. If so, the handle is good for nothing else."""
    @property
    def users(self) -> list[Value]:
        """The values that use this one, each listed once. Listing the users of a global needs
        module scope, and LLVM keeps no list for plain constants."""
    @property
    def uses(self) -> list[tuple[Value, int]]:
        """Each use, as the user and the position of the operand. The limits of `users` apply."""
    @property
    def source_variables(self) -> list[Metadata]:
        """The `DILocalVariable` or `DIGlobalVariable` nodes of the source variables whose value or
        address this is."""
    @property
    def underlying_object(self) -> Value:
        """The pointer that this one is derived from by offsets and casts, such as an `alloca`, a
        global, an argument or a load. The search stops at a `phi` or a `select` that has a
        choice."""
    @property
    def underlying_objects(self) -> list[Value]:
        """Like `underlying_object`, but it follows every choice of a `phi` or a `select`."""
    def replace_all_uses_with(self, replacement: _Operand) -> None:
        """Makes every user of this instruction, argument or global use `replacement` instead.
        Replacing a global needs module scope."""

class InlineAssembly(Value):
    """Inline assembly, which stands in a call in the place of the callee."""

    @property
    def text(self) -> str:
        """The assembly's template."""
    @property
    def constraints(self) -> str:
        """The constraints on its operands, such as `"=r,r"`."""
    @property
    def signature(self) -> Type:
        """The function type with which it is called."""
    @property
    def flags(self) -> list[str]:
        """Those of `sideeffect`, `alignstack`, `inteldialect` and `unwind` that it has."""

class MetadataOperand(Value):
    """A call's argument of type `metadata`. To pass one, give a node, a tuple or a `str`."""

    @property
    def content(self) -> Metadata | Value | str:
        """The node, value or string that it wraps."""

class Constant(Value):
    """Plain data, an aggregate, a constant expression, or the address of a global."""

    @property
    def value(self) -> Any:
        """The constant as Python data.

        An integer gives a signed `int`, though an `i1` gives 0 or 1. A floating-point number gives
        a `float`, an array of `i8` gives `bytes`, and any other aggregate or vector gives a list of
        constants. Anything else gives `None`.
        """
    @property
    def unsigned_value(self) -> int:
        """The value of an integer constant, read as unsigned."""
    @property
    def is_zero(self) -> bool:
        """Whether all of its bits are zero. That is true of a null pointer, and not of `-0.0`."""
    @property
    def is_undefined(self) -> bool:
        """Whether it is `undef` or `poison`."""
    @property
    def is_poison(self) -> bool:
        """Whether it is `poison`."""
    @property
    def splat(self) -> Constant | None:
        """The constant that fills every lane of a vector, or `None` if there is no such
        constant."""
    @property
    def opcode(self) -> str:
        """The opcode of a constant expression, as `Module.expression` takes it. For any other
        constant it is empty."""
    @property
    def flags(self) -> list[str]:
        """The flags of a constant expression, such as `inbounds` or `nuw`."""
    @property
    def accessed_type(self) -> Type | None:
        """The type that a `getelementptr` expression indexes, and otherwise `None`."""
    @property
    def in_range(self) -> tuple[int, int] | None:
        """The start and end of a `getelementptr` expression's `inrange`, if it has one."""
    @property
    def parts(self) -> list[Value]:
        """The elements of an aggregate, or the operands of a constant expression."""

class Global(Constant):
    """A function, a variable, an alias or an ifunc.

    `visibility`, `unnamed_addr`, `tls_model`, `is_dso_local`, `alignment`, `comdat` and
    `comdat_selection` need module scope even to be read, except on a local variable that the pass
    has just added.
    """

    linkage: str
    """The linkage as in IR: `external`, `internal`, `linkonce_odr` and so on. Setting it needs
    module scope."""
    section: str
    """The name of its section, which is empty if it has none of its own."""
    visibility: str
    """One of `default`, `hidden` and `protected`."""
    unnamed_addr: str
    """Either `unnamed_addr` or `local_unnamed_addr`, or empty if its address is significant."""
    tls_model: str
    """One of `generaldynamic`, `localdynamic`, `initialexec` and `localexec`, or empty if it is not
    thread-local."""
    is_dso_local: bool
    """Whether it is `dso_local`, and so resolves within the program or library being linked."""
    alignment: int | None
    """The explicit alignment of a function or a variable in bytes, or `None` if it has none."""
    comdat: str | None
    """The name of its comdat, or `None` if it is in no comdat."""
    comdat_selection: str
    """How the linker chooses among copies of its comdat: `any`, `exactmatch`, `largest`,
    `nodeduplicate` or `samesize`."""
    @property
    def symbol(self) -> Symbol:
        """A plain, hashable key for it, by which program analyses know it."""
    @property
    def demangled_name(self) -> str:
        """Its name as the source has it. A name that is not mangled is given unchanged."""
    @property
    def is_declaration(self) -> bool:
        """Whether the module only declares it, with no body or initializer."""
    @property
    def value_type(self) -> Type:
        """A function's signature, or the type that a variable holds. A global's own `type` is
        always a pointer."""
    @property
    def target(self) -> Constant | None:
        """What an alias stands for, or an ifunc's resolver. For any other global it is `None`."""
    @property
    def metadata(self) -> Attachments:
        """The metadata attached to it. A pass can read another symbol's only at module scope."""
    def erase(self) -> None:
        """Removes it from the module. It must have no uses, and this needs module scope."""

class Variable(Global):
    """A global variable."""

    is_constant: bool
    """Whether it is `constant`, and so is never written."""
    @property
    def initializer(self) -> Constant | None:
        """Its initial value, or `None` for a declaration. Setting it needs module scope, as does
        reading anything but the plain data of a constant variable."""
    @initializer.setter
    def initializer(self, value: _Operand) -> None: ...
    @property
    def is_thread_local(self) -> bool:
        """Whether each thread has its own copy."""

class Function(Global):
    """A function's definition or declaration.

    A function, loop or CGSCC pass can read the body of its own functions only.
    """

    calling_convention: str
    """The calling convention as in IR: `ccc`, `fastcc` and so on. Setting it needs module scope."""
    personality: Constant | None
    """The personality function, which a function needs in order to handle exceptions."""
    @property
    def blocks(self) -> list[Block]:
        """Its basic blocks in order. A declaration has none."""
    @property
    def instructions(self) -> list[Instruction]:
        """The instructions of all of its blocks, in order."""
    @property
    def entry(self) -> Block:
        """Its first block. A declaration has none, and raises an error."""
    @property
    def arguments(self) -> list[Argument]:
        """Its formal arguments."""
    @property
    def attributes(self) -> Attributes:
        """The attributes of the function itself, such as `noinline`."""
    @property
    def result_attributes(self) -> Attributes:
        """The attributes of its return value, such as `nonnull`."""
    @property
    def is_intrinsic(self) -> bool:
        """Whether it is one of LLVM's intrinsics, whose names start with `llvm.`."""
    @property
    def location(self) -> Location | None:
        """Where the source defines it, or `None` without debug info."""
    def add_block(self, name: str = "") -> Block:
        """Appends an empty block. Giving a declaration its first block makes it a definition, which
        needs module scope."""
    def clone(
        self,
        name: str,
        *,
        parameters: Sequence[Argument | _Type] | None = None,
        fixed: dict[Argument, _Operand] | None = None,
        result: _Type | None = None,
    ) -> Function:
        """Adds a copy of the function with internal linkage, perhaps with another signature.

        `parameters` lists the copy's parameters, each as an argument to keep or the type of a new
        one. `fixed` puts constants in the place of arguments. A `result` of `void` drops what the
        function returns; for any other new type, replace its `ret` instructions yourself. A
        function that jumps through a table of its blocks' addresses cannot be cloned. This needs
        module scope.
        """
    def extract(self, blocks: Iterable[Block], name: str) -> Function:
        """Moves these blocks into a new function with internal linkage, and calls it in their
        place.

        Only one of the blocks may be entered from outside. The values that they use become
        parameters, and those that they leave behind come back through pointers. If they have
        several exits, the new function returns which to take. This needs module scope.

        To extract a part of a block, `split` it first. An `invoke` must move together with its
        landing pad. What belongs to the function's frame cannot move: an `alloca`, `va_start`,
        `setjmp`, a `musttail` call, a computed or `asm` goto, and the test of a C++ `catch` for its
        type. The stack slots that the blocks name lose their lifetime markers, and calls of
        `llvm.assume` in the blocks are dropped.
        """
    def demote_registers(self) -> list[Instruction]:
        """Demotes every `phi`, and every result that is used outside its block, as `reg2mem` does.
        It returns the new `alloca`s. Control flow can then be rewired freely."""
    def delete_body(self) -> None:
        """Makes the function an external declaration. This needs module scope."""

class Argument(Value):
    """A formal argument of a function."""

    @property
    def index(self) -> int:
        """Its position among the function's arguments, counted from zero."""
    @property
    def function(self) -> Function:
        """The function that it belongs to."""
    @property
    def attributes(self) -> Attributes:
        """Its attributes, such as `noalias`."""
    @property
    @override
    def users(self) -> list[Instruction]:  # type: ignore[override]
        """The instructions that use it, each listed once."""
    @property
    @override
    def uses(self) -> list[tuple[Instruction, int]]:  # type: ignore[override]
        """Each use, as the instruction and the position of the operand."""

class Block(Value):
    """A basic block."""

    @property
    def function(self) -> Function:
        """The function that it belongs to."""
    @property
    def instructions(self) -> list[Instruction]:
        """Its instructions in order."""
    @property
    def terminator(self) -> Union[Instruction, Any]:  # noqa: UP007
        """The instruction that ends it, or `None` while it is still being built."""
    @property
    def successors(self) -> list[Block]:
        """The blocks that it can branch to, with one entry for each edge."""
    @property
    def predecessors(self) -> list[Block]:
        """The blocks that can branch to it, with one entry for each edge."""
    @property
    def is_address_taken(self) -> bool:
        """Whether anything uses its `blockaddress`."""
    def take_address(self) -> Constant:
        """Its `blockaddress`, for `Builder.indirect_branch`. The entry block has none. This needs
        module scope, unless the address is taken already.

        That is because such a function stays in the module while the others are optimized in
        shards, which are planned before a function pass runs.
        """
    def split(self, at: Instruction, name: str = "") -> Block:
        """Moves `at` and all later instructions to a new block, and returns that block. The old
        block ends with a jump to it."""
    def split_edge(self, successor: Block, name: str = "") -> Block:
        """Puts a new block on the edge to `successor`, and returns it. Phis and loop hints are
        updated, and a landing pad is split."""
    def split_predecessors(self, predecessors: Sequence[Block], name: str = "") -> Block:
        """Routes the edges from these predecessors through one new block, and returns it. Phis,
        loop hints and landing pads are handled as in `split_edge`."""
    def erase(self) -> None:
        """Removes the block, and takes it out of its successors' phis. Nothing outside the block
        may still branch to it, or use its address or its instructions."""

class Instruction(Value):
    """An instruction of any kind. `opcode` says which, and so which of the other members apply."""

    predicate: str
    """The predicate of an `icmp` or an `fcmp`, such as `eq`, `slt` or `olt`."""
    alignment: int
    """The alignment of a `load`, `store`, `alloca`, `atomicrmw` or `cmpxchg`, in bytes."""
    ordering: str
    """The atomic ordering of a memory access or a fence, such as `acquire`. It is empty for an
    access that is not atomic."""
    failure_ordering: str
    """The ordering of a `cmpxchg` that fails. Its `ordering` is the one on success."""
    sync_scope: str
    """The `syncscope` of an atomic access or a fence. It is empty for the whole system."""
    operation: str
    """The operation of an `atomicrmw`, such as `add` or `xchg`."""
    mask: list[int | None]
    """The mask of a `shufflevector`, where `None` is a poison lane. A new mask must have the same
    length."""
    calling_convention: str
    """The calling convention of a call, as in IR: `ccc`, `fastcc` and so on."""
    @property
    def opcode(self) -> str:
        """The opcode as in IR, such as `add`, `getelementptr` or `br`."""
    @property
    def operands(self) -> Operands:
        """Its operands in LLVM's order. Assign to an item to replace that operand."""
    @property
    def block(self) -> Block:
        """The block that it stands in."""
    @property
    def function(self) -> Function:
        """The function that it stands in."""
    @property
    @override
    def users(self) -> list[Instruction]:  # type: ignore[override]
        """The instructions that use it, each listed once."""
    @property
    @override
    def uses(self) -> list[tuple[Instruction, int]]:  # type: ignore[override]
        """Each use, as the instruction and the position of the operand."""
    @property
    def next(self) -> Instruction | None:
        """The instruction after it in its block, or `None` if it is the last."""
    @property
    def previous(self) -> Instruction | None:
        """The instruction before it in its block, or `None` if it is the first."""
    @property
    def location(self) -> Location | None:
        """Its place in the source, or `None` if it has no debug location."""
    @property
    def frames(self) -> list[Frame]:
        """Its chain of inlined calls. The first frame is the instruction's own place in the source,
        the next is the call at which that function was inlined, and so on outwards."""
    @property
    def debug_records(self) -> list[DebugRecord]:
        """The debug records that stand just before it."""
    def add_debug_record(self, record: DebugRecord) -> None:
        """Puts a debug record of the kind `value`, `declare` or `label` just before it."""
    @property
    def metadata(self) -> Attachments:
        """The metadata attached to it, by kind."""
    @property
    def flags(self) -> list[str]:
        """Its flags as in IR, such as `nsw`, `disjoint`, `nnan`, `volatile` and `tail`. Assigning a
        list replaces them all. An atomic instruction also has `atomic`, which follows from its
        `ordering`."""
    @flags.setter
    def flags(self, names: Sequence[str]) -> None: ...
    @property
    def cases(self) -> dict[int, Block]:
        """The target of each case of a `switch`, by the case's signed value. The default is
        `operands[1]`."""
    @cases.setter
    def cases(self, cases: dict[int, Block]) -> None:
        """Assigning to it replaces all the cases and drops the branch weights. You must update the
        phis yourself."""
    @property
    def indices(self) -> list[int]:
        """The indices of an `extractvalue` or an `insertvalue`."""
    @property
    def successors(self) -> list[Block]:
        """The blocks that a terminator can branch to. For any other instruction it is empty."""
    @property
    def unwind_target(self) -> Block | None:
        """The block to which an `invoke`, a `catchswitch` or a `cleanupret` unwinds. `None` means
        the caller."""
    @property
    def signature(self) -> Type:
        """The function type of a call, even of a call through a pointer."""
    @property
    def is_terminator(self) -> bool:
        """Whether it is of a kind that ends a block."""
    @property
    def is_call(self) -> bool:
        """Whether it is a `call`, an `invoke` or a `callbr`."""
    @property
    def may_read_memory(self) -> bool:
        """Whether it may read memory."""
    @property
    def may_write_memory(self) -> bool:
        """Whether it may write memory."""
    @property
    def has_side_effects(self) -> bool:
        """Whether it may write memory, throw, or fail to return."""
    @property
    def accessed_type(self) -> Type | None:
        """The type that a load, a store or an atomic accesses, that an `alloca` holds, or that a
        `getelementptr` indexes. For any other instruction it is `None`."""
    @property
    def callee(self) -> Function | None:
        """The function that a direct call calls, even through an alias. For an indirect call or any
        other instruction it is `None`."""
    @property
    def arguments(self) -> list[Value]:
        """The arguments of a call."""
    @property
    def attributes(self) -> Attributes:
        """The function attributes that stand on a call itself, and not those of its callee."""
    @property
    def result_attributes(self) -> Attributes:
        """The attributes that a call gives its return value."""
    @property
    def argument_attributes(self) -> list[Attributes]:
        """The attributes that a call gives each of its arguments."""
    @property
    def called(self) -> Value:
        """What any call calls: a function, an alias, a pointer or inline assembly."""
    @property
    def bundles(self) -> list[tuple[str, list[Value]]]:
        """The operand bundles of a call, each as its tag and its operands."""
    def redirect(self, callee: Value, arguments: Sequence[_Operand] | None = None) -> Instruction:
        """Replaces a `call` or an `invoke` with one to `callee`, and returns the new instruction.

        The arguments are the old ones unless you give others. An argument that stays keeps its
        attributes.
        """
    def inline(self) -> list[Instruction]:
        """Inlines a direct call, even one marked `noinline`, and returns the calls that the
        callee's body has brought in."""
    def demote(self) -> Instruction:
        """Moves its value to a new `alloca` in the entry block, and returns that.

        The result is stored once, and loaded before each use. A `phi` is instead replaced by a
        load, and each of its incoming blocks stores a value. The normal edge of an `invoke` is
        split if the store needs a block there.

        This works while the function is not valid IR. Tokens stay as they are, and nothing can be
        demoted whose load or store would come before a `catchswitch`.
        """
    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        """The incoming values of a `phi`, each with the block that it comes from."""
    def add_incoming(self, value: _Operand, block: Block) -> None:
        """Gives a `phi` a value for the edge from `block`."""
    def remove_incoming(self, block: Block) -> None:
        """Removes the values that a `phi` has for `block`."""
    def comes_before(self, other: Instruction) -> bool:
        """Whether it stands before `other`, which must be in the same block."""
    def move_before(self, other: Instruction) -> None:
        """Moves it to just before `other`, in the same function. A terminator cannot be moved."""
    def erase(self) -> None:
        """Removes it from its block. It must have no uses."""

class Operands:
    """The operands of an instruction, as a sequence of a fixed length."""

    def __len__(self) -> int:
        """The number of operands."""
    def __iter__(self) -> Iterator[Value]:
        """Iterates over the operands in order."""
    @overload
    def __getitem__(self, index: int) -> Value:
        """The operand at a position, or a list of operands for a slice."""
    @overload
    def __getitem__(self, index: slice) -> list[Value]: ...
    def __setitem__(self, index: int, value: _Operand) -> None:
        """Replaces one operand with a value of the same type."""

class Attributes:
    """The attributes of a function, a call, an argument or a return value. It is a set of names,
    some of which have values."""

    def __len__(self) -> int:
        """The number of attributes."""
    def __iter__(self) -> Iterator[str]:
        """Iterates over the names of the attributes."""
    def __contains__(self, name: str) -> bool:
        """Whether there is an attribute of that name, as in `"noinline" in fn.attributes`."""
    def __getitem__(self, name: str) -> str:
        """The attribute's value as text, which is empty if it has none. A missing attribute raises
        `KeyError`."""
    def __setitem__(self, name: str, value: str) -> None:
        """Sets a string attribute, such as `target-cpu`. For LLVM's own attributes, use `add`."""
    def add(self, text: str) -> None:
        """Adds attributes that are written in LLVM's syntax, such as `"noinline"`,
        `"memory(read)"`, `"align 16"` or `"byval(%pair)"`."""
    def discard(self, name: str) -> None:
        """Removes the attribute of that name, if there is one."""

class Metadata:
    """A metadata node.

    A node of debug info has the fields that LLVM prints for it, as in `variable["type"]["name"]`. A
    field is a node, a `str`, an `int` or a `bool`. A tag or a set of flags is given as its text,
    such as `"DW_TAG_member"`. A field that LLVM leaves out, for being empty or zero, is not there.
    """

    @property
    def kind(self) -> str:
        """The kind of node, such as `DISubprogram` or `DILocalVariable`. A plain node is a
        `tuple`."""
    @property
    def is_distinct(self) -> bool:
        """Whether it is `distinct`, so that LLVM never merges it with an equal node."""
    @property
    def operands(self) -> list[Metadata | Value | str | None]:
        """Its operands in order, where `None` is a null operand."""
    @property
    def fields(self) -> dict[str, Any]:
        """All of its fields, by name."""
    def __getitem__(self, name: str) -> Any:
        """The field of that name. A missing field raises `KeyError`."""
    def __contains__(self, name: str) -> bool:
        """Whether it has a field of that name."""
    def get(self, name: str) -> Any:
        """The field of that name, or `None` if it has none."""

class Frame(NamedTuple):
    """One function in an instruction's chain of inlined calls."""

    function: str
    """The function's name in the source."""
    location: Location
    """The place within that function."""
    scope: Metadata
    """The function's `DISubprogram`, or a lexical block inside it."""

class DebugRecord(NamedTuple):
    """A debug record, such as `#dbg_value`. You can construct one for
    `Instruction.add_debug_record`."""

    kind: str
    """One of `value`, `declare`, `assign`, `declare_value` and `label`."""
    variable: Metadata
    """The `DILocalVariable` that it describes, or the `DILabel` of a label."""
    values: tuple[Value, ...]
    """The values that give the variable's value or address."""
    expression: Metadata | None
    """The `DIExpression` that is applied to those values, or `None`."""
    location: Metadata
    """The record's `DILocation`."""

class Attachments:
    """The metadata attached to an instruction or a global, as a mapping from kinds such as `"tbaa"`
    to nodes."""

    def __len__(self) -> int:
        """The number of attached nodes."""
    def __iter__(self) -> Iterator[str]:
        """Iterates over the kinds that are attached."""
    def __contains__(self, kind: str) -> bool:
        """Whether a node of that kind is attached."""
    def __getitem__(self, kind: str) -> Metadata:
        """The node of that kind. A missing kind raises `KeyError`."""
    def __setitem__(self, kind: str, node: _Node) -> None:
        """Attaches a node. In an `llvm.loop` node, a `None` at the start stands for the node
        itself. A kind that LLVM reads without checking can only be copied from another
        attachment. So can `dbg`, between two instructions, two variables or two functions."""
    def __delitem__(self, kind: str) -> None:
        """Removes the node of that kind."""
    def get(self, kind: str) -> Metadata | None:
        """The node of that kind, or `None` if there is none."""

class Module:
    """The module that a pass works on. Any value leads to it, as `value.module`."""

    @property
    def name(self) -> str:
        """The module's identifier, which is usually the name of its file."""
    @property
    def source_file(self) -> str:
        """The module's `source_filename`."""
    @property
    def triple(self) -> str:
        """The module's target triple, which is empty if it has none."""
    @property
    def data_layout(self) -> str:
        """The module's data layout string."""

    # At any scope.
    def type(self, text: _Type) -> Type:
        """The type that is written so in LLVM's syntax, such as `"[4 x i32]"`."""
    def constant(self, type: _Type, value: _Operand) -> Constant:
        """A constant of that type, made from Python data, as in `constant("i32", 7)`."""
    def expression(
        self,
        opcode: str,
        parts: Sequence[_Operand],
        *,
        type: _Type | None = None,
        flags: Sequence[str] = (),
        in_range: tuple[int, int] | None = None,
    ) -> Constant:
        """A constant expression, which LLVM may fold to something simpler.

        `type` is the type that a `getelementptr` indexes, or the type that a cast or a `splat`
        gives. The other opcodes take no type: `add`, `sub`, `xor`, `blockaddress`,
        `dso_local_equivalent` and `no_cfi`.
        """
    def inline_assembly(
        self, text: str, constraints: str, type: _Type, *, flags: Sequence[str] = ("sideeffect",)
    ) -> InlineAssembly:
        """Inline assembly of that function type, to be called with `Builder.call`."""
    def node(self, items: _Node, *, distinct: bool = False) -> Metadata:
        """A metadata node with these items. In a distinct node, a `None` at the start stands for
        the node itself."""
    def declare(self, name: str, type: _Type, attributes: str = "") -> Function:
        """The function of that name and type. If the module has none, it is declared, with
        `attributes` in LLVM's syntax."""
    def declare_variable(
        self, name: str, type: _Type, *, thread_local: bool = False, address_space: int = 0
    ) -> Variable:
        """The variable of that name and type. If the module has none, it is declared as
        external."""
    def add_string(self, text: str, *, address_space: int = 0) -> Variable:
        """Adds a private constant that holds the text and a final NUL."""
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
        """Adds a new global variable, which is zero unless it has an `initializer`.

        If a local variable's name is taken, it gets a number. A variable that other modules can see
        needs a free name, and module scope.
        """

    # At module scope only.
    @property
    def functions(self) -> list[Function]:
        """All the functions that it defines or declares. This needs module scope."""
    @property
    def variables(self) -> list[Variable]:
        """All the global variables that it defines or declares. This needs module scope."""
    @property
    def globals(self) -> list[Global]:
        """All of its functions, variables, aliases and ifuncs. This needs module scope."""
    def get(self, name: str) -> Union[Function, Any]:  # noqa: UP007
        """The global of that name, of whatever kind, or `None` if there is none. Where you know the
        kind, `function` and `variable` have exact types. This needs module scope."""
    def function(self, name: str) -> Function:
        """The function of that name, which must exist. This needs module scope."""
    def variable(self, name: str) -> Variable:
        """The global variable of that name, which must exist. This needs module scope."""
    def add_alias(self, name: str, target: Constant, *, linkage: str = "external") -> Global:
        """Adds an alias of a global, or of an address inside one. This needs module scope."""
    def add_struct(
        self, name: str, fields: Sequence[_Type] | None, *, packed: bool = False
    ) -> Type:
        """Adds a named struct type, which is opaque if `fields` is `None`. This needs module
        scope."""
    def add_constructor(self, function: Function, priority: int = 65535) -> None:
        """Has the function run at start-up, through `llvm.global_ctors`. This needs module
        scope."""
    def add_destructor(self, function: Function, priority: int = 65535) -> None:
        """Has the function run at exit, through `llvm.global_dtors`. This needs module scope."""
    def keep(self, symbol: Global) -> None:
        """Adds the symbol to `llvm.used`, so that nothing removes it. This needs module scope."""
    def named_metadata(self, name: str) -> list[Metadata]:
        """The nodes of the named metadata, such as `llvm.module.flags`. This needs module scope."""
    def add_named_metadata(self, name: str, node: _Node) -> None:
        """Appends a node to the named metadata, whose name must not start with `llvm.`. This needs
        module scope."""

    # Of one that `graphpm.Module.open` has given.
    def close(self) -> None:
        """Closes a module that `graphpm.Module.open` has given. Its edits are verified and kept."""
    def __enter__(self) -> Module:
        """Lets an opened module stand in a `with` statement."""
    def __exit__(self, *raised: object) -> None:
        """Closes the module. If the `with` block has raised an exception, the edits are dropped."""

class Builder:
    """Inserts instructions at one place, in the order of the calls.

    Get one from `before`, `after`, `at_start` or `at_end`. The new instructions take the source
    location of that place. Each method that inserts an instruction returns it, and folds nothing.
    """

    @staticmethod
    def before(instruction: Instruction) -> Builder:
        """A builder that inserts just before the instruction."""
    @staticmethod
    def after(instruction: Instruction) -> Builder:
        """A builder that inserts just after the instruction. After a `phi`, that means after all
        the phis of its block."""
    @staticmethod
    def at_start(block: Block) -> Builder:
        """A builder that inserts at the start of the block, after any phis and landing pad."""
    @staticmethod
    def at_end(block: Block) -> Builder:
        """A builder that inserts at the end of the block, before its terminator if it has one."""
    def unary(self, opcode: str, value: Value) -> Instruction:
        """Inserts a unary operation. LLVM's only one is `fneg`."""
    def freeze(self, value: Value) -> Instruction:
        """Inserts a `freeze`."""
    def binary(self, opcode: str, left: _Operand, right: _Operand) -> Instruction:
        """Inserts a binary operation, such as `add`, `shl` or `fmul`. One of the two operands may
        be plain data, which takes the type of the other."""
    def compare(self, predicate: str, left: _Operand, right: _Operand) -> Instruction:
        """Inserts an `icmp` or an `fcmp`, as the operands' type requires, with a predicate such as
        `eq` or `olt`."""
    def cast(self, opcode: str, value: Value, type: _Type) -> Instruction:
        """Inserts a cast to `type`, such as `zext`, `trunc` or `ptrtoint`."""
    def select(self, condition: Value, then: _Operand, otherwise: _Operand) -> Instruction:
        """Inserts a `select`, which gives `then` if the condition is true."""
    def alloca(
        self,
        type: _Type,
        count: Value | int = 1,
        *,
        align: int | None = None,
        address_space: int | None = None,
    ) -> Instruction:
        """Inserts an `alloca` of `count` elements. By default it has the type's preferred
        alignment, and the data layout's address space."""
    def load(
        self, type: _Type, pointer: Value, *, volatile: bool = False, align: int | None = None
    ) -> Instruction:
        """Inserts a `load`. By default it has the type's ABI alignment. To make it atomic, set its
        `ordering`."""
    def store(
        self, value: Value, pointer: Value, *, volatile: bool = False, align: int | None = None
    ) -> Instruction:
        """Inserts a `store`. By default it has the type's ABI alignment. To make it atomic, set its
        `ordering`."""
    def gep(self, type: _Type, pointer: Value, indices: Sequence[Value | int]) -> Instruction:
        """Inserts a `getelementptr` that indexes `type`. An `int` among the indices is an `i32`.
        For `inbounds`, set its `flags`."""
    def call(
        self,
        callee: Value,
        arguments: Sequence[_Operand] = (),
        *,
        type: _Type | None = None,
        bundles: _Bundles = (),
    ) -> Instruction:
        """Inserts a `call`. A call through a pointer needs the function's `type`. A direct call
        takes its callee's calling convention."""
    def atomic(
        self,
        operation: str,
        pointer: Value,
        value: Value,
        *,
        ordering: str = "seq_cst",
        scope: str = "",
    ) -> Instruction:
        """Inserts an `atomicrmw` with an operation such as `add` or `xchg`. `scope` is its
        `syncscope`."""
    def compare_exchange(
        self,
        pointer: Value,
        expected: _Operand,
        new: _Operand,
        *,
        ordering: str = "seq_cst",
        scope: str = "",
    ) -> Instruction:
        """Inserts a `cmpxchg`. Its ordering on failure is the strongest that `ordering` allows."""
    def fence(self, *, ordering: str = "seq_cst", scope: str = "") -> Instruction:
        """Inserts a `fence`."""
    def extract_value(self, aggregate: Value, index: int | Sequence[int] | Value) -> Instruction:
        """Inserts an `extractvalue` for a struct or an array, with an index or a path of indices.
        For a vector, it inserts an `extractelement` of one lane."""
    def insert_value(
        self, aggregate: Value, index: int | Sequence[int] | Value, value: _Operand
    ) -> Instruction:
        """Inserts an `insertvalue` for a struct or an array, or an `insertelement` for a vector.
        `index` is as for `extract_value`."""
    def shuffle(self, left: _Operand, right: _Operand, mask: Sequence[int | None]) -> Instruction:
        """Inserts a `shufflevector`. In the mask, `None` is a poison lane."""
    def va_arg(self, list: Value, type: _Type) -> Instruction:
        """Inserts a `va_arg`, which takes the next argument from the `va_list` that `list` points
        to."""
    def phi(self, type: _Type) -> Instruction:
        """Inserts an empty `phi`. Give it its values with `Instruction.add_incoming`."""
    def jump(self, target: Block) -> Instruction:
        """Inserts an unconditional `br`."""
    def branch(self, condition: Value, then: Block, otherwise: Block) -> Instruction:
        """Inserts a conditional `br`, which goes to `then` if the condition is true."""
    def switch(self, value: Value, cases: dict[int, Block], default: Block) -> Instruction:
        """Inserts a `switch`, with a target for each value in `cases`."""
    def ret(self, value: _Operand = None) -> Instruction:
        """Inserts a `ret`. Give no value in a function that returns `void`."""
    def unreachable(self) -> Instruction:
        """Inserts an `unreachable`."""
    def indirect_branch(self, address: Value, targets: Sequence[Block]) -> Instruction:
        """Inserts an `indirectbr` to `address`, which must be that of one of the `targets`."""
    def call_branch(
        self, callee: Value, arguments: Sequence[_Operand], normal: Block, others: Sequence[Block]
    ) -> Instruction:
        """Inserts a `callbr`, as for `asm goto`. It falls through to `normal`, or jumps to one of
        the `others`."""
    def if_then(self, condition: Value, *, unlikely: bool = False) -> Builder:
        """Splits the block here, and returns a builder for code that runs only if the condition is
        true. `unlikely` adds branch weights which say that it seldom is."""
    def clone(self, instruction: Instruction) -> Instruction:
        """Inserts a copy of an instruction of the same function, with the same operands."""

    def invoke(
        self,
        callee: Value,
        arguments: Sequence[_Operand],
        normal: Block,
        unwind: Block,
        *,
        type: _Type | None = None,
        bundles: _Bundles = (),
    ) -> Instruction:
        """Inserts an `invoke`, which goes on at `normal`, or at `unwind` after an exception. This
        and the other instructions for exceptions need the function to have a `personality`."""
    def landing_pad(
        self,
        clauses: Sequence[Constant | None] = (),
        *,
        type: _Type = "{ ptr, i32 }",
        cleanup: bool = False,
    ) -> Instruction:
        """Inserts a `landingpad`. Each clause is the type info to catch, `None` to catch
        everything, or a constant array for a filter."""
    def resume(self, value: Value) -> Instruction:
        """Inserts a `resume`, which goes on unwinding with the value of a landing pad."""
    def catch_switch(
        self, parent: Value | None, handlers: Sequence[Block], unwind: Block | None = None
    ) -> Instruction:
        """Inserts a `catchswitch`. `parent` is the pad around it, or `None`. With no `unwind`
        block, it unwinds to the caller."""
    def catch_pad(self, parent: Instruction, arguments: Sequence[Value] = ()) -> Instruction:
        """Inserts a `catchpad` that belongs to the `catchswitch` given as `parent`."""
    def cleanup_pad(
        self, parent: Value | None = None, arguments: Sequence[Value] = ()
    ) -> Instruction:
        """Inserts a `cleanuppad`. `parent` is the pad around it, or `None`."""
    def catch_return(self, pad: Instruction, target: Block) -> Instruction:
        """Inserts a `catchret`, which leaves the `catchpad` and goes on at `target`."""
    def cleanup_return(self, pad: Instruction, unwind: Block | None = None) -> Instruction:
        """Inserts a `cleanupret`, which leaves the `cleanuppad`. With no `unwind` block, it unwinds
        to the caller."""
