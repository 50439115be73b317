"""Builds a module anew from nothing, through `graphpm.ir` alone. Its debug info is left behind."""

import networkx as nx

import graphpm as gp
from graphpm import ir

BINARY = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem".split()
CASTS = """trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr
    bitcast addrspacecast""".split()
DETAILS = "alignment ordering failure_ordering sync_scope calling_convention flags".split()
OF_SYMBOLS = """linkage visibility unnamed_addr tls_model is_dso_local alignment section comdat
    comdat_selection calling_convention""".split()


def rebuilt(original):
    with original.open() as old:
        header = f'target datalayout = "{old.data_layout}"\ntarget triple = "{old.triple}"'
        copy = gp.Module(header)
        with copy.open() as new:
            Copier(new).module(old)
    return copy


def copy_details(names, old, new):
    for name in names:
        try:
            value = getattr(old, name)
        except (gp.Error, AttributeError):  # It has no such thing.
            continue
        if value != getattr(new, name):
            setattr(new, name, value)


class Copier:
    def __init__(self, new):
        self.new, self.values, self.nodes, self.structs = new, {}, {}, set()

    def type(self, old):
        if old.name and old.name not in self.structs:
            self.structs.add(old.name)
            fields = [*map(self.type, old.fields)] if old.is_sized else None
            self.new.add_struct(old.name, fields, packed=old.is_packed)
        elif old.kind == "function":
            [*map(self.type, [old.result, *old.parameters])]
        elif old.kind in ("array", "struct") and not old.name:
            [*map(self.type, old.fields if old.kind == "struct" else [old.element])]
        return str(old)

    def value(self, old):
        if old in self.values:
            return self.values[old]
        new = self.new
        if isinstance(old, ir.MetadataOperand):
            return self.node(old.content)
        if isinstance(old, ir.InlineAssembly):
            signature = self.type(old.signature)
            return new.inline_assembly(old.text, old.constraints, signature, flags=old.flags)
        assert isinstance(old, ir.Constant), old
        kind = self.type(old.type)
        if old.is_undefined:
            return new.constant(kind, "poison" if old.is_poison else "undef")
        if old.is_zero:
            return new.constant(kind, None)
        if old.splat:
            return new.expression("splat", [self.value(old.splat)], type=kind)
        parts = [] if isinstance(old.value, bytes) else [*map(self.value, old.parts)]
        if old.opcode:
            typed = old.accessed_type or (old.type if old.opcode in CASTS else None)
            settings = {"type": typed and self.type(typed), "in_range": old.in_range}
            return new.expression(old.opcode, parts, flags=old.flags, **settings)
        if old.type.kind == "float":  # Python's own would round some, and lose a NaN's bits.
            bits = f"i{old.type.width}"
            number = old.module.expression("bitcast", [old], type=bits).value
            return new.expression("bitcast", [new.constant(bits, number)], type=kind)
        return new.constant(kind, parts or old.value)

    def node(self, old):
        if not isinstance(old, ir.Metadata):
            return self.value(old) if isinstance(old, ir.Value) else old
        if old not in self.nodes:
            parts = [None if one == old else self.node(one) for one in old.operands]
            self.nodes[old] = self.new.node(parts, distinct=old.is_distinct)
        return self.nodes[old]

    def attached(self, old, new):
        for kind in old.metadata:
            new.metadata[kind] = self.node(old.metadata[kind])

    def attributes(self, module, old, new):
        for name in {"byval", "sret", "byref", "elementtype"} & {*old}:
            self.type(module.type(old[name]))
        new.add(str(old))

    def module(self, old):
        new = self.new
        for one in old.functions:
            self.values[one] = new.declare(one.name, self.type(one.value_type))
        for one in old.variables:
            if not one.name.startswith("llvm."):
                made = new.declare_variable(one.name or "unnamed", self.type(one.value_type))
                made.name, self.values[one] = one.name, made
        for one in old.globals:
            if one.target:
                self.values[one] = new.add_alias(one.name, self.value(one.target))
        for fn in old.functions:
            self.signature(fn, self.values[fn])
            self.values |= {block: self.values[fn].add_block(block.name) for block in fn.blocks}
        for one, made in [*self.values.items()]:
            if isinstance(one, ir.Variable):
                made.is_constant = one.is_constant
                if one.initializer:
                    made.initializer = self.value(one.initializer)
            if isinstance(one, ir.Global):
                copy_details(OF_SYMBOLS, one, made)
            if isinstance(one, ir.Variable | ir.Function):
                self.attached(one, made)
        for fn in old.functions:
            if fn.blocks:
                self.body(fn)

    def signature(self, old, new):
        if not old.is_intrinsic:
            self.attributes(old.module, old.attributes, new.attributes)
            self.attributes(old.module, old.result_attributes, new.result_attributes)
        for theirs, ours in zip(old.arguments, new.arguments, strict=True):
            self.attributes(old.module, theirs.attributes, ours.attributes)
            ours.name, self.values[theirs] = theirs.name, ours
        new.personality = old.personality and self.value(old.personality)

    def body(self, fn):
        """Definitions come before their uses, except in phis."""
        flow = nx.DiGraph({block: block.successors for block in fn.blocks})
        order = [*nx.dfs_postorder_nodes(flow, fn.entry)][::-1]
        for block in dict.fromkeys([*order, *fn.blocks]):
            build = ir.Builder.at_end(self.values[block])
            for old in block.instructions:
                new = self.values[old] = self.instruction(build, old)
                if old.name:
                    new.name = old.name
                copy_details(DETAILS, old, new)
                self.attached(old, new)
                if old.is_call:
                    sets = (
                        [x.attributes, x.result_attributes, *x.argument_attributes]
                        for x in (old, new)
                    )
                    for theirs, ours in zip(*sets, strict=True):
                        self.attributes(fn.module, theirs, ours)
        for old in fn.instructions:
            for value, block in old.incoming if old.opcode == "phi" else ():
                self.values[old].add_incoming(self.value(value), self.values[block])

    def instruction(self, build, old):
        opcode = old.opcode
        if opcode == "phi":
            return build.phi(self.type(old.type))
        given = [*map(self.value, old.operands)]
        targets = [*map(self.value, old.successors)]
        if old.is_call:
            call = given[-1], given[: len(old.arguments)]
            if opcode == "callbr":
                return build.call_branch(*call, targets[0], targets[1:])
            bundles = [(tag, [*map(self.value, values)]) for tag, values in old.bundles]
            make = build.call if opcode == "call" else build.invoke
            return make(*call, *targets, type=self.type(old.signature), bundles=bundles)
        if opcode in BINARY:
            return build.binary(opcode, *given)
        if opcode in CASTS:
            return build.cast(opcode, *given, self.type(old.type))

        def unwind():
            return old.unwind_target and self.value(old.unwind_target)

        def accessed():
            return self.type(old.accessed_type)

        return {
            "alloca": lambda: build.alloca(
                accessed(), *given, address_space=old.type.address_space
            ),
            "atomicrmw": lambda: build.atomic(old.operation, *given),
            "br": lambda: build.branch(given[0], *targets) if targets[1:] else build.jump(*targets),
            "catchpad": lambda: build.catch_pad(given[-1], given[:-1]),
            "catchret": lambda: build.catch_return(*given),
            "catchswitch": lambda: build.catch_switch(
                given[0], targets[bool(unwind()) :], unwind()
            ),
            "cleanuppad": lambda: build.cleanup_pad(given[-1], given[:-1]),
            "cleanupret": lambda: build.cleanup_return(given[0], unwind()),
            "cmpxchg": lambda: build.compare_exchange(*given),
            "extractelement": lambda: build.extract_value(*given),
            "extractvalue": lambda: build.extract_value(*given, old.indices),
            "fcmp": lambda: build.compare(old.predicate, *given),
            "fence": build.fence,
            "fneg": lambda: build.unary(opcode, *given),
            "freeze": lambda: build.freeze(*given),
            "getelementptr": lambda: build.gep(accessed(), given[0], given[1:]),
            "icmp": lambda: build.compare(old.predicate, *given),
            "indirectbr": lambda: build.indirect_branch(given[0], targets),
            "insertelement": lambda: build.insert_value(given[0], given[2], given[1]),
            "insertvalue": lambda: build.insert_value(given[0], old.indices, given[1]),
            "landingpad": lambda: build.landing_pad(given, type=self.type(old.type)),
            "load": lambda: build.load(accessed(), *given),
            "resume": lambda: build.resume(*given),
            "ret": lambda: build.ret(*given),
            "select": lambda: build.select(*given),
            "shufflevector": lambda: build.shuffle(*given, old.mask),
            "store": lambda: build.store(*given),
            "switch": lambda: build.switch(
                given[0], {key: self.value(to) for key, to in old.cases.items()}, targets[0]
            ),
            "unreachable": build.unreachable,
            "va_arg": lambda: build.va_arg(*given, self.type(old.type)),
        }[opcode]()
