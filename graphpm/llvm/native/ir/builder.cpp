#include "builder.h"

#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;

namespace graphpm {

Value *Builder::value(Any Given, Type *Ty) {
  Value *V = usableIn(function(), toValue(S, Given, Ty));
  if (!Ty && !V->getType()->isSized())
    throw Misuse(brief(*V) + " cannot be an operand here");
  return V;
}

std::pair<Value *, Value *> Builder::pair(Any Left, Any Right) {
  Type *Ty = value(nb::isinstance<ValueRef>(Left) ? Left : Right)->getType();
  return {value(Left, Ty), value(Right, Ty)};
}

Value *Builder::pointer(Any Given) {
  Value *V = value(Given);
  if (!V->getType()->isPointerTy())
    throw Misuse("expected a pointer, not " + brief(*V));
  return V;
}

BasicBlock *Builder::label(Any Given) {
  return localTo<BasicBlock>(S, function(), Given, "a block");
}

Type *Builder::sized(Any Given) {
  Type *Ty = toType(S, Given);
  require(Ty->isSized(), text(*Ty) + " has no size");
  return Ty;
}

nb::object Builder::add(Make New) {
  auto *Before = dyn_cast<Instruction>(&*Place);
  BasicBlock *Block = Before ? Before->getParent() : cast<BasicBlock>(&*Place);
  require(Before || !compat::terminatorOf(*Block), "the block already has its terminator");
  S->edit(function());
  Instruction *I = New();
  auto At = Before ? Before->getIterator() : Block->end();
  At.setHeadBit(isa<PHINode>(I)); // No debug record may come before a phi.
  I->insertInto(Block, At);
  // In a function with debug info, the verifier wants a location on every call.
  if (!I->getDebugLoc() && Before)
    I->setDebugLoc(Before->getDebugLoc());
  if (DISubprogram *Scope = function().getSubprogram(); Scope && !I->getDebugLoc())
    I->setDebugLoc(DILocation::get(context(), 0, 0, Scope));
  return wrap(S, I);
}

nb::object Builder::end(Make New) {
  S->editControlFlow(function());
  return add(New);
}

namespace build {
namespace {

using Any = Builder::Any;
using Bytes = std::optional<uint64_t>;

const char *opcodeName(unsigned Opcode) { return Instruction::getOpcodeName(Opcode); }

Builder from(const SessionPtr &S, BasicBlock &Block, BasicBlock::iterator At) {
  return At == Block.end() ? Builder(S, &Block) : Builder(S, &*At);
}

nb::object unary(Builder &B, Text Name, Any Given) {
  auto Opcode =
      named<Instruction::UnaryOps>(Name, Instruction::UnaryOpsBegin, Instruction::UnaryOpsEnd - 1,
                                   opcodeName, "a unary operation");
  Value *V = B.value(Given);
  require(V->getType()->isFPOrFPVectorTy(),
          "'" + Name + "' does not work on " + text(*V->getType()));
  return B.add([&] { return UnaryOperator::Create(Opcode, V); });
}

nb::object freeze(Builder &B, Any Given) {
  Value *V = B.value(Given);
  return B.add([&] { return new FreezeInst(V); });
}

nb::object binary(Builder &B, Text Name, Any Left, Any Right) {
  auto Opcode = named<Instruction::BinaryOps>(Name, Instruction::BinaryOpsBegin,
                                              Instruction::BinaryOpsEnd - 1, opcodeName,
                                              "a binary operation");
  auto Both = B.pair(Left, Right);
  Type *Ty = Both.first->getType();
  require(Name[0] == 'f' ? Ty->isFPOrFPVectorTy() : Ty->isIntOrIntVectorTy(),
          "'" + Name + "' does not work on " + text(*Ty));
  requireAsWritten(Left, Ty, Opcode, 0);
  requireAsWritten(Right, Ty, Opcode, 1);
  return B.add([&] { return BinaryOperator::Create(Opcode, Both.first, Both.second); });
}

nb::object compare(Builder &B, Text Name, Any Left, Any Right) {
  auto Both = B.pair(Left, Right);
  Type *Ty = Both.first->getType();
  bool Float = Ty->isFPOrFPVectorTy();
  require(Float || Ty->isIntOrIntVectorTy() || Ty->isPtrOrPtrVectorTy(),
          text(*Ty) + " cannot be compared");
  auto Predicate = toPredicate(Name, Float);
  for (nb::handle Each : {Left, Right})
    requireAsWritten(Each, Ty, Instruction::ICmp, 0, CmpInst::isSigned(Predicate));
  return B.add([&] {
    return CmpInst::Create(Float ? Instruction::FCmp : Instruction::ICmp, Predicate, Both.first,
                           Both.second);
  });
}

nb::object convert(Builder &B, Text Name, Any Given, Any To) {
  auto Opcode = named<Instruction::CastOps>(Name, Instruction::CastOpsBegin,
                                            Instruction::CastOpsEnd - 1, opcodeName, "a cast");
  Value *V = B.value(Given);
  Type *Ty = B.sized(To);
  require(CastInst::castIsValid(Opcode, V, Ty),
          "'" + Name + "' cannot make " + text(*Ty) + " of " + text(*V->getType()));
  return B.add([&] { return CastInst::Create(Opcode, V, Ty); });
}

nb::object choice(Builder &B, Any Condition, Any Then, Any Else) {
  auto Both = B.pair(Then, Else);
  Value *C = B.value(Condition);
  if (const char *Problem = SelectInst::areInvalidOperands(C, Both.first, Both.second))
    throw Misuse(Problem);
  return B.add([&] { return SelectInst::Create(C, Both.first, Both.second); });
}

/// A count or a lane: a value of any integer type, or a plain number of that many bits.
Value *number(Builder &B, Any Given, unsigned Bits) {
  if (!isWithin(Given, APInt(Bits, 0), APInt::getMaxValue(Bits)))
    throw Misuse(Twine(nb::repr(Given).c_str()) + " is no number from 0 to 2**" + Twine(Bits) +
                 " - 1");
  Value *V = B.value(Given, nb::isinstance<ValueRef>(Given) ? nullptr
                                                            : Type::getIntNTy(B.context(), Bits));
  if (!V->getType()->isIntegerTy())
    throw Misuse("expected an integer, not " + brief(*V));
  return V;
}

nb::object allocate(Builder &B, Any Given, Any GivenCount, Bytes Aligned,
                    std::optional<unsigned> Space) {
  Type *Ty = B.sized(Given);
  bool IsSmall = isWithin(GivenCount, APInt(32, 0), APInt::getSignedMaxValue(32));
  Value *Count = number(B, GivenCount, IsSmall ? 32 : B.layout().getIndexSizeInBits(0));
  Align Alignment = Aligned ? toAlignment(*Aligned) : B.layout().getPrefTypeAlign(Ty);
  require(Space < 1u << 24, "there is no such address space");
  return B.add([&] {
    return new AllocaInst(Ty, Space.value_or(B.layout().getAllocaAddrSpace()), Count, Alignment);
  });
}

Align alignment(Builder &B, Type *Ty, Bytes Given) {
  return Given ? toAlignment(*Given) : B.layout().getABITypeAlign(Ty);
}

Align natural(Builder &B, Type *Ty) {
  require(!Ty->isScalableTy(), text(*Ty) + " cannot be atomic");
  return toAlignment(B.layout().getTypeStoreSize(Ty).getFixedValue());
}

nb::object load(Builder &B, Any GivenType, Any From, bool Volatile, Bytes Aligned) {
  Type *Ty = B.sized(GivenType);
  Value *Address = B.pointer(From);
  Align Alignment = alignment(B, Ty, Aligned);
  return B.add([&] { return new LoadInst(Ty, Address, "", Volatile, Alignment); });
}

nb::object store(Builder &B, Any Given, Any To, bool Volatile, Bytes Aligned) {
  Value *V = B.value(Given), *Address = B.pointer(To);
  Align Alignment = alignment(B, V->getType(), Aligned);
  return B.add([&] { return new StoreInst(V, Address, Volatile, Alignment); });
}

nb::object gep(Builder &B, Any GivenType, Any From, const Builder::Many &Path) {
  Type *Ty = B.sized(GivenType);
  Value *Base = B.value(From);
  SmallVector<Value *> Indices = toIndices(B.S, Ty, Base, Path);
  for (Value *Index : Indices)
    usableIn(B.function(), Index);
  return B.add([&] { return GetElementPtrInst::Create(Ty, Base, Indices); });
}

AtomicOrdering strongOrdering(Text Name) {
  AtomicOrdering Ordering = toOrdering(Name);
  require(isStrongerThanUnordered(Ordering), "'" + Name + "' is only for a load or a store");
  return Ordering;
}

nb::object atomic(Builder &B, Text Name, Any To, Any Given, Text Order, Text Among) {
  auto Operation = toOperation(Name);
  Value *Address = B.pointer(To), *V = B.value(Given);
  Align Alignment = natural(B, V->getType());
  AtomicOrdering Ordering = strongOrdering(Order);
  return B.add([&] {
    return new AtomicRMWInst(Operation, Address, V, Alignment, Ordering,
                             B.context().getOrInsertSyncScopeID(Among));
  });
}

nb::object compareExchange(Builder &B, Any To, Any Expected, Any New, Text Order, Text Among) {
  Value *Address = B.pointer(To);
  auto Both = B.pair(Expected, New);
  Align Alignment = natural(B, Both.first->getType());
  AtomicOrdering Ordering = strongOrdering(Order);
  return B.add([&] {
    return new AtomicCmpXchgInst(Address, Both.first, Both.second, Alignment, Ordering,
                                 AtomicCmpXchgInst::getStrongestFailureOrdering(Ordering),
                                 B.context().getOrInsertSyncScopeID(Among));
  });
}

nb::object fence(Builder &B, Text Order, Text Among) {
  AtomicOrdering Ordering = strongOrdering(Order);
  return B.add([&] {
    return new FenceInst(B.context(), Ordering, B.context().getOrInsertSyncScopeID(Among));
  });
}

/// One lane of a vector, or else a path into an aggregate.
struct Element {
  Element(Builder &B, Value *Whole, Any Given) {
    if (auto *Vector = dyn_cast<VectorType>(Whole->getType())) {
      Lane = number(B, Given, 64);
      if (nb::isinstance<ValueRef>(Given) || isa<ScalableVectorType>(Vector) ||
          cast<ConstantInt>(Lane)->getValue().ult(Vector->getElementCount().getFixedValue()))
        Ty = Vector->getElementType();
    } else if (nb::try_cast(nb::isinstance<nb::int_>(Given) ? nb::make_tuple(Given) : Given,
                            Path) &&
               !Path.empty()) {
      Ty = ExtractValueInst::getIndexedType(Whole->getType(), Path);
    }
    if (!Ty)
      throw Misuse(text(*Whole->getType()) + " has no element " + nb::repr(Given).c_str());
  }

  Value *Lane = nullptr;
  std::vector<unsigned> Path;
  Type *Ty = nullptr;
};

nb::object extract(Builder &B, Any From, Any Index) {
  Value *Whole = B.value(From);
  Element At(B, Whole, Index);
  return B.add([&]() -> Instruction * {
    if (At.Lane)
      return ExtractElementInst::Create(Whole, At.Lane);
    return ExtractValueInst::Create(Whole, At.Path);
  });
}

nb::object insert(Builder &B, Any Into, Any Index, Any Given) {
  Value *Whole = B.value(Into);
  Element At(B, Whole, Index);
  Value *Part = B.value(Given, At.Ty);
  return B.add([&]() -> Instruction * {
    if (At.Lane)
      return InsertElementInst::Create(Whole, Part, At.Lane);
    return InsertValueInst::Create(Whole, Part, At.Path);
  });
}

nb::object shuffleLanes(Builder &B, Any Left, Any Right, const Lanes &Given) {
  auto Both = B.pair(Left, Right);
  std::vector<int> Mask = toMask(Given, Both.first);
  return B.add([&] { return new ShuffleVectorInst(Both.first, Both.second, Mask); });
}

nb::object nextArgument(Builder &B, Any From, Any GivenType) {
  Value *List = B.pointer(From);
  Type *Ty = B.sized(GivenType);
  return B.add([&] { return new VAArgInst(List, Ty); });
}

nb::object phi(Builder &B, Any Given) {
  Type *Ty = B.sized(Given);
  return B.add([&] { return PHINode::Create(Ty, 2); });
}

nb::object duplicate(Builder &B, const InstructionRef &Original) {
  usableIn(B.function(), toValue(B.S, nb::find(Original), nullptr));
  auto Clone = [&] { return Original->clone(); };
  return Original->isTerminator() ? B.end(Clone) : B.add(Clone);
}

} // namespace
} // namespace build

void bindBuilder(nb::module_ &Py) {
  auto Class = refusingPickle(nb::class_<Builder>(Py, "Builder"));
  auto Operand = [](const char *Name) { return nb::arg(Name).none(); };
  Class
      .def("__init__",
           [](Builder *, nb::args) {
             throw Misuse("a Builder is made by Builder.before, after, at_start or at_end");
           })
      .def_static(
          "before", [](const InstructionRef &I) { return Builder(I.S, &*I); }, "instruction"_a)
      .def_static(
          "after",
          [](const InstructionRef &I) {
            require(!I->isTerminator(), "nothing can follow a terminator");
            BasicBlock &Block = *I->getParent();
            return build::from(I.S, Block,
                               isa<PHINode>(*I) ? Block.getFirstInsertionPt()
                                                : std::next(I->getIterator()));
          },
          "instruction"_a)
      .def_static(
          "at_start",
          [](const BlockRef &B) { return build::from(B.S, *B, B->getFirstInsertionPt()); },
          "block"_a)
      .def_static(
          "at_end",
          [](const BlockRef &B) {
            return compat::terminatorOf(*B) ? Builder(B.S, B->getTerminator()) : Builder(B.S, &*B);
          },
          "block"_a)
      .def("unary", build::unary, "opcode"_a, "value"_a)
      .def("freeze", build::freeze, "value"_a)
      .def("binary", build::binary, "opcode"_a, Operand("left"), Operand("right"))
      .def("compare", build::compare, "predicate"_a, Operand("left"), Operand("right"))
      .def("cast", build::convert, "opcode"_a, "value"_a, "type"_a)
      .def("select", build::choice, "condition"_a, Operand("then"), Operand("otherwise"))
      .def("alloca", build::allocate, "type"_a, "count"_a = 1, nb::kw_only(),
           "align"_a = nb::none(), "address_space"_a = nb::none())
      .def("load", build::load, "type"_a, "pointer"_a, nb::kw_only(), "volatile"_a = false,
           "align"_a = nb::none())
      .def("store", build::store, "value"_a, "pointer"_a, nb::kw_only(), "volatile"_a = false,
           "align"_a = nb::none())
      .def("gep", build::gep, "type"_a, "pointer"_a, "indices"_a)
      .def("atomic", build::atomic, "operation"_a, "pointer"_a, "value"_a, nb::kw_only(),
           "ordering"_a = "seq_cst", "scope"_a = "")
      .def("compare_exchange", build::compareExchange, "pointer"_a, Operand("expected"),
           Operand("new"), nb::kw_only(), "ordering"_a = "seq_cst", "scope"_a = "")
      .def("fence", build::fence, nb::kw_only(), "ordering"_a = "seq_cst", "scope"_a = "")
      .def("extract_value", build::extract, "aggregate"_a, "index"_a)
      .def("insert_value", build::insert, "aggregate"_a, "index"_a, Operand("value"))
      .def("shuffle", build::shuffleLanes, Operand("left"), Operand("right"), "mask"_a)
      .def("va_arg", build::nextArgument, "list"_a, "type"_a)
      .def("phi", build::phi, "type"_a)
      .def("clone", build::duplicate, "instruction"_a);
  bindControlFlow(Class);
}

} // namespace graphpm
