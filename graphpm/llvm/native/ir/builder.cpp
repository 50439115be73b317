// Makes instructions. Each method checks its operands first, so a refused one leaves no trace.
#include "handles.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;

namespace graphpm {
namespace {

using Any = nb::handle;
using Many = std::vector<nb::object>;

/// The member of an enumeration that LLVM prints as `Name`.
template <typename Enum, typename Namer>
Enum named(Text Name, unsigned First, unsigned Last, Namer NameOf, const char *What) {
  std::string Known;
  for (unsigned Member = First; Member <= Last; ++Member) {
    if (StringRef(NameOf(Enum(Member))) == Name)
      return Enum(Member);
    Known += (Known.empty() ? "" : ", ") + StringRef(NameOf(Enum(Member))).str();
  }
  throw Misuse("'" + Name + "' is not " + What + " (" + Known + ")");
}

AtomicOrdering toOrdering(Text Name) {
  for (auto Ordering : {AtomicOrdering::Monotonic, AtomicOrdering::Acquire, AtomicOrdering::Release,
                        AtomicOrdering::AcquireRelease, AtomicOrdering::SequentiallyConsistent})
    if (Name == toIRString(Ordering))
      return Ordering;
  throw Misuse("'" + Name + "' is not monotonic, acquire, release, acq_rel or seq_cst");
}

const char *opcodeName(unsigned Opcode) { return Instruction::getOpcodeName(Opcode); }

class Builder {
public:
  /// Inserts before an instruction, or at the end of a block.
  Builder(const SessionPtr &S, Value *Place) : S(S), Place(S, Place) {}

  static Builder from(const SessionPtr &S, BasicBlock &Block, BasicBlock::iterator At) {
    return At == Block.end() ? Builder(S, &Block) : Builder(S, &*At);
  }

  nb::object binary(Text Name, Any Left, Any Right) {
    auto Opcode = named<Instruction::BinaryOps>(Name, Instruction::BinaryOpsBegin,
                                                Instruction::BinaryOpsEnd - 1, opcodeName,
                                                "a binary operation");
    auto [A, B] = pair(Left, Right);
    require(Name[0] == 'f' ? A->getType()->isFPOrFPVectorTy() : A->getType()->isIntOrIntVectorTy(),
            "'" + Name + "' does not work on " + text(*A->getType()));
    return add([&, A = A, B = B] { return BinaryOperator::Create(Opcode, A, B); });
  }

  nb::object compare(Text Name, Any Left, Any Right) {
    auto [A, B] = pair(Left, Right);
    Type *Ty = A->getType();
    bool Float = Ty->isFPOrFPVectorTy();
    require(Float || Ty->isIntOrIntVectorTy() || Ty->isPtrOrPtrVectorTy(),
            text(*Ty) + " cannot be compared");
    auto Predicate = named<CmpInst::Predicate>(
        Name, Float ? CmpInst::FIRST_FCMP_PREDICATE : CmpInst::FIRST_ICMP_PREDICATE,
        Float ? CmpInst::LAST_FCMP_PREDICATE : CmpInst::LAST_ICMP_PREDICATE,
        CmpInst::getPredicateName, "a predicate for that type");
    return add([&, A = A, B = B] {
      return CmpInst::Create(Float ? Instruction::FCmp : Instruction::ICmp, Predicate, A, B);
    });
  }

  nb::object convert(Text Name, Any Given, Any To) {
    auto Opcode = named<Instruction::CastOps>(Name, Instruction::CastOpsBegin,
                                              Instruction::CastOpsEnd - 1, opcodeName, "a cast");
    Value *V = value(Given);
    Type *Ty = sized(To);
    require(CastInst::castIsValid(Opcode, V, Ty),
            "'" + Name + "' cannot make " + text(*Ty) + " of " + text(*V->getType()));
    return add([&] { return CastInst::Create(Opcode, V, Ty); });
  }

  nb::object select(Any Condition, Any Then, Any Else) {
    auto [A, B] = pair(Then, Else);
    Value *C = value(Condition);
    if (const char *Problem = SelectInst::areInvalidOperands(C, A, B))
      throw Misuse(Problem);
    return add([&, A = A, B = B] { return SelectInst::Create(C, A, B); });
  }

  nb::object allocate(Any Given) {
    Type *Ty = sized(Given);
    return add([&] {
      return new AllocaInst(Ty, layout().getAllocaAddrSpace(), nullptr,
                            layout().getPrefTypeAlign(Ty));
    });
  }

  nb::object load(Any GivenType, Any From, bool Volatile, std::optional<uint64_t> Aligned) {
    Type *Ty = sized(GivenType);
    Value *Address = pointer(From);
    Align Alignment = alignment(Ty, Aligned);
    return add([&] { return new LoadInst(Ty, Address, "", Volatile, Alignment); });
  }

  nb::object store(Any Given, Any To, bool Volatile, std::optional<uint64_t> Aligned) {
    Value *V = value(Given), *Address = pointer(To);
    Align Alignment = alignment(V->getType(), Aligned);
    return add([&] { return new StoreInst(V, Address, Volatile, Alignment); });
  }

  nb::object gep(Any GivenType, Any From, const Many &Path) {
    Type *Ty = sized(GivenType);
    Value *Base = pointer(From);
    SmallVector<Value *> Indices;
    for (Any Index : Path) {
      Indices.push_back(
          value(Index, nb::isinstance<ValueRef>(Index) ? nullptr : Type::getInt32Ty(context())));
      require(Indices.back()->getType()->isIntegerTy(), "an index must be an integer");
    }
    require(GetElementPtrInst::getIndexedType(Ty, Indices), "the indices do not fit " + text(*Ty));
    return add([&] { return GetElementPtrInst::Create(Ty, Base, Indices); });
  }

  nb::object call(Any Target, const Many &Given, Any GivenType) {
    Value *Callee = pointer(Target);
    auto *Known = dyn_cast<Function>(Callee);
    Type *Ty =
        GivenType.is_none() ? (Known ? Known->getFunctionType() : nullptr) : toType(S, GivenType);
    auto *Signature = dyn_cast_or_null<FunctionType>(Ty);
    require(Signature && !isa<InlineAsm>(Callee),
            "a call through a pointer needs type=, such as 'void (i32)'");
    size_t Fixed = Signature->getNumParams();
    require(Signature->isVarArg() ? Given.size() >= Fixed : Given.size() == Fixed,
            text(*Signature) + " cannot take " + Twine(Given.size()) + " arguments");
    SmallVector<Value *> Arguments;
    for (size_t I = 0; I != Given.size(); ++I)
      Arguments.push_back(value(Given[I], I < Fixed ? Signature->getParamType(I) : nullptr));
    return add([&] {
      CallInst *Call = CallInst::Create(Signature, Callee, Arguments);
      Call->setCallingConv(Known ? Known->getCallingConv() : CallingConv::C);
      return Call;
    });
  }

  nb::object atomic(Text Name, Any To, Any Given, Text Order, Text Among) {
    auto Operation =
        named<AtomicRMWInst::BinOp>(Name, AtomicRMWInst::FIRST_BINOP, AtomicRMWInst::LAST_BINOP,
                                    AtomicRMWInst::getOperationName, "an atomic operation");
    Value *Address = pointer(To), *V = value(Given);
    Align Alignment = natural(V->getType());
    AtomicOrdering Ordering = toOrdering(Order);
    return add([&] {
      return new AtomicRMWInst(Operation, Address, V, Alignment, Ordering,
                               context().getOrInsertSyncScopeID(Among));
    });
  }

  nb::object compareExchange(Any To, Any Expected, Any New, Text Order, Text Among) {
    Value *Address = pointer(To);
    auto [A, B] = pair(Expected, New);
    Align Alignment = natural(A->getType());
    AtomicOrdering Ordering = toOrdering(Order);
    return add([&, A = A, B = B] {
      return new AtomicCmpXchgInst(Address, A, B, Alignment, Ordering,
                                   AtomicCmpXchgInst::getStrongestFailureOrdering(Ordering),
                                   context().getOrInsertSyncScopeID(Among));
    });
  }

  nb::object extract(Any From, unsigned Index) {
    Value *Whole = value(From);
    element(Whole, Index);
    return add([&]() -> Instruction * {
      if (Whole->getType()->isVectorTy())
        return ExtractElementInst::Create(Whole,
                                          ConstantInt::get(Type::getInt64Ty(context()), Index));
      return ExtractValueInst::Create(Whole, Index);
    });
  }

  nb::object insert(Any Into, unsigned Index, Any Given) {
    Value *Whole = value(Into), *Part = value(Given, element(Whole, Index));
    return add([&]() -> Instruction * {
      if (Whole->getType()->isVectorTy())
        return InsertElementInst::Create(Whole, Part,
                                         ConstantInt::get(Type::getInt64Ty(context()), Index));
      return InsertValueInst::Create(Whole, Part, Index);
    });
  }

  nb::object phi(Any Given) {
    Type *Ty = sized(Given);
    return add([&] { return PHINode::Create(Ty, 2); });
  }

  nb::object jump(Any Target) {
    BasicBlock *To = label(Target);
    return end([&] { return BranchInst::Create(To); });
  }

  nb::object branch(Any Condition, Any Then, Any Else) {
    Value *C = value(Condition, Type::getInt1Ty(context()));
    BasicBlock *A = label(Then), *B = label(Else);
    return end([&] { return BranchInst::Create(A, B, C); });
  }

  nb::object choose(Any Given, nb::dict Cases, Any Default) {
    Value *V = value(Given);
    require(V->getType()->isIntegerTy(), "a switch needs an integer");
    BasicBlock *Otherwise = label(Default);
    auto All = toCases(S, function(), Cases, V->getType());
    return end([&] {
      SwitchInst *Switch = SwitchInst::Create(V, Otherwise, All.size());
      for (auto [Key, Target] : All)
        Switch->addCase(Key, Target);
      return Switch;
    });
  }

  nb::object leave(Any Given) {
    Type *Ty = function().getReturnType();
    require(Ty->isVoidTy() == Given.is_none(),
            "'" + function().getName() + "' returns " + text(*Ty));
    Value *V = Given.is_none() ? nullptr : value(Given, Ty);
    return end([&] { return ReturnInst::Create(context(), V); });
  }

  nb::object unreachable() {
    return end([&] { return new UnreachableInst(context()); });
  }

  nb::object copy(const InstructionRef &Original) {
    usableIn(function(), toValue(S, nb::find(Original), nullptr));
    auto Clone = [&] { return Original->clone(); };
    return Original->isTerminator() ? end(Clone) : add(Clone);
  }

private:
  Function &function() { return *homeOf(*Place); }
  LLVMContext &context() { return Place->getContext(); }
  const DataLayout &layout() { return function().getDataLayout(); }

  Value *value(Any Given, Type *Ty = nullptr) {
    Value *V = usableIn(function(), toValue(S, Given, Ty));
    if (!Ty && !V->getType()->isSized())
      throw Misuse(brief(*V) + " cannot be an operand here");
    return V;
  }

  /// Two operands of one type, of which one may be plain data.
  std::pair<Value *, Value *> pair(Any Left, Any Right) {
    Type *Ty = value(nb::isinstance<ValueRef>(Left) ? Left : Right)->getType();
    return {value(Left, Ty), value(Right, Ty)};
  }

  Value *pointer(Any Given) {
    Value *V = value(Given);
    if (!V->getType()->isPointerTy())
      throw Misuse("expected a pointer, not " + brief(*V));
    return V;
  }

  BasicBlock *label(Any Given) {
    return cast<BasicBlock>(value(Given, Type::getLabelTy(context())));
  }

  Type *sized(Any Given) {
    Type *Ty = toType(S, Given);
    require(Ty->isSized(), text(*Ty) + " has no size");
    return Ty;
  }

  Type *element(Value *Whole, unsigned Index) {
    Type *Ty = Whole->getType();
    auto *Vector = dyn_cast<FixedVectorType>(Ty);
    Type *Part = Vector ? (Index < Vector->getNumElements() ? Vector->getElementType() : nullptr)
                        : ExtractValueInst::getIndexedType(Ty, Index);
    require(Part, text(*Ty) + " has no element " + Twine(Index));
    return Part;
  }

  Align alignment(Type *Ty, std::optional<uint64_t> Given) {
    return Given ? toAlignment(*Given) : layout().getABITypeAlign(Ty);
  }

  Align natural(Type *Ty) {
    require(!Ty->isScalableTy(), text(*Ty) + " cannot be atomic");
    return alignment(Ty, layout().getTypeStoreSize(Ty).getFixedValue());
  }

  nb::object add(function_ref<Instruction *()> Make) {
    auto *Before = dyn_cast<Instruction>(&*Place);
    BasicBlock *Block = Before ? Before->getParent() : cast<BasicBlock>(&*Place);
    require(Before || !Block->getTerminator(), "the block already has its terminator");
    S->edit(function());
    Instruction *I = Make();
    I->insertInto(Block, Before ? Before->getIterator() : Block->end());
    // In a function with debug info, the verifier wants a location on every call.
    if (!I->getDebugLoc() && Before)
      I->setDebugLoc(Before->getDebugLoc());
    if (DISubprogram *Scope = function().getSubprogram(); Scope && !I->getDebugLoc())
      I->setDebugLoc(DILocation::get(context(), 0, 0, Scope));
    return wrap(S, I);
  }

  nb::object end(function_ref<Instruction *()> Make) {
    S->editControlFlow(function());
    return add(Make);
  }

  SessionPtr S;
  ValueRef Place;
};

} // namespace

void bindBuilder(nb::module_ &Py) {
  auto Class = refusingPickle(nb::class_<Builder>(Py, "Builder"));
  auto Operand = [](const char *Name) { return nb::arg(Name).none(); };
  Class
      .def_static(
          "before", [](const InstructionRef &I) { return Builder(I.S, &*I); }, "instruction"_a)
      .def_static(
          "after",
          [](const InstructionRef &I) {
            require(!I->isTerminator(), "nothing can follow a terminator");
            BasicBlock &Block = *I->getParent();
            return Builder::from(I.S, Block,
                                 isa<PHINode>(*I) ? Block.getFirstInsertionPt()
                                                  : std::next(I->getIterator()));
          },
          "instruction"_a)
      .def_static(
          "at_start",
          [](const BlockRef &B) { return Builder::from(B.S, *B, B->getFirstInsertionPt()); },
          "block"_a)
      .def_static(
          "at_end",
          [](const BlockRef &B) {
            return B->getTerminator() ? Builder(B.S, B->getTerminator()) : Builder(B.S, &*B);
          },
          "block"_a)
      .def("binary", &Builder::binary, "opcode"_a, Operand("left"), Operand("right"))
      .def("compare", &Builder::compare, "predicate"_a, Operand("left"), Operand("right"))
      .def("cast", &Builder::convert, "opcode"_a, "value"_a, "type"_a)
      .def("select", &Builder::select, "condition"_a, Operand("then"), Operand("otherwise"))
      .def("alloca", &Builder::allocate, "type"_a)
      .def("load", &Builder::load, "type"_a, "pointer"_a, nb::kw_only(), "volatile"_a = false,
           "align"_a = nb::none())
      .def("store", &Builder::store, "value"_a, "pointer"_a, nb::kw_only(), "volatile"_a = false,
           "align"_a = nb::none())
      .def("gep", &Builder::gep, "type"_a, "pointer"_a, "indices"_a)
      .def("call", &Builder::call, "callee"_a, "arguments"_a = nb::tuple(), nb::kw_only(),
           "type"_a = nb::none())
      .def("atomic", &Builder::atomic, "operation"_a, "pointer"_a, "value"_a, nb::kw_only(),
           "ordering"_a = "seq_cst", "scope"_a = "")
      .def("compare_exchange", &Builder::compareExchange, "pointer"_a, Operand("expected"),
           Operand("new"), nb::kw_only(), "ordering"_a = "seq_cst", "scope"_a = "")
      .def("extract_value", &Builder::extract, "aggregate"_a, "index"_a)
      .def("insert_value", &Builder::insert, "aggregate"_a, "index"_a, Operand("value"))
      .def("phi", &Builder::phi, "type"_a)
      .def("jump", &Builder::jump, "target"_a)
      .def("branch", &Builder::branch, "condition"_a, "then"_a, "otherwise"_a)
      .def("switch", &Builder::choose, "value"_a, "cases"_a, "default"_a)
      .def("ret", &Builder::leave, "value"_a = nb::none())
      .def("unreachable", &Builder::unreachable)
      .def("clone", &Builder::copy, "instruction"_a);
}

} // namespace graphpm
