// Puts a shard's function bodies back. Reading it made copies of the parent's struct types and
// distinct metadata; the receipt maps each copy to its original, so nothing is renamed or doubled.
#include "shard.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace graphpm {
namespace {

struct TypeMap final : ValueMapTypeRemapper {
  Type *remapType(Type *Ty) override {
    if (Type *Known = Mapped.lookup(Ty))
      return Known;
    SmallVector<Type *> Parts;
    for (Type *Part : Ty->subtypes())
      Parts.push_back(remapType(Part));
    Type *Result = ArrayRef(Parts) == Ty->subtypes() ? Ty : rebuild(Ty, Parts);
    return Mapped[Ty] = Result;
  }

  static Type *rebuild(Type *Ty, ArrayRef<Type *> Parts) {
    if (auto *Array = dyn_cast<ArrayType>(Ty))
      return ArrayType::get(Parts[0], Array->getNumElements());
    if (auto *Signature = dyn_cast<FunctionType>(Ty))
      return FunctionType::get(Parts[0], Parts.drop_front(), Signature->isVarArg());
    if (auto *Extension = dyn_cast<TargetExtType>(Ty))
      return TargetExtType::get(Ty->getContext(), Extension->getName(), Parts,
                                Extension->int_params());
    auto *Struct = cast<StructType>(Ty); // Vectors hold only scalars, which never change.
    if (Struct->isLiteral())
      return StructType::get(Ty->getContext(), Parts, Struct->isPacked());
    std::string Name = Struct->getName().str();
    Struct->setName("");
    return StructType::create(Ty->getContext(), Parts, Name, Struct->isPacked());
  }

  DenseMap<Type *, Type *> Mapped;
};

class Splicer {
public:
  Splicer(Module &Parent, Module &Shard, const Splitter::Receipt &Receipt)
      : Parent(Parent), Shard(Shard), Receipt(Receipt),
        Mapper(Values, RF_ReuseAndMutateDistinctMDs | RF_IgnoreMissingLocals, &Types) {}

  void run() {
    recognizeTypesAndNodes();
    std::vector<Member> Members = readMembers(Shard);
    for (auto [Twin, Original] : zip_equal(Members, Receipt.Globals))
      if (Twin.Global) {
        Values[Twin.Global] = Original;
        if (!(Twin.Roles & Owned))
          mergeContext(*Twin.Global, *Original);
      }

    SmallVector<std::pair<GlobalVariable *, Constant *>> Initializers;
    for (GlobalValue &Added : Shard.global_values())
      if (!Values.count(&Added))
        Values[&Added] = adopt(Added, Initializers);
    for (auto [Variable, Initializer] : Initializers)
      Variable->setInitializer(Mapper.mapConstant(*Initializer));

    for (auto [Twin, Original] : zip_equal(Members, Receipt.Globals))
      if (Twin.Roles & Owned)
        moveBody(*cast<Function>(Twin.Global), *cast<Function>(Original));
  }

private:
  void recognizeTypesAndNodes() {
    MDNode *Samples = Shard.getNamedMetadata(TypeList)->getOperand(0);
    for (auto [Sample, Original] : zip_equal(Samples->operands(), Receipt.Types)) {
      auto *Copy = cast<StructType>(mdconst::extract<Constant>(Sample)->getType());
      Copy->setName("");
      Types.Mapped[Copy] = Original;
    }
    if (NamedMDNode *Nodes = Shard.getNamedMetadata(NodeList))
      for (auto [Copy, Original] : zip_equal(Nodes->operands(), Receipt.Nodes))
        Values.MD()[Copy].reset(Original);
  }

  /// Function passes may raise a variable's alignment and annotate a library function.
  static void mergeContext(GlobalValue &Twin, GlobalValue &Original) {
    if (auto *Variable = dyn_cast<GlobalVariable>(&Original)) {
      MaybeAlign Raised = cast<GlobalVariable>(Twin).getAlign();
      if (Raised && *Raised > Variable->getAlign().valueOrOne())
        Variable->setAlignment(Raised);
    }
    auto *F = dyn_cast<Function>(&Original);
    if (!F || !F->hasExternalLinkage() || F->isIntrinsic())
      return;
    AttributeList Theirs = cast<Function>(Twin).getAttributes();
    if (Theirs == F->getAttributes() || Twin.getValueType() != F->getValueType())
      return;
    for (unsigned Index : Theirs.indexes())
      for (Attribute A : Theirs.getAttributes(Index))
        if ((A.isEnumAttribute() || A.isIntAttribute()) &&
            !F->getAttributes().hasAttributeAtIndex(Index, A.getKindAsEnum()))
          F->addAttributeAtIndex(Index, A);
  }

  /// The parent's counterpart of a symbol that a pass added.
  GlobalValue *adopt(GlobalValue &Added,
                     SmallVectorImpl<std::pair<GlobalVariable *, Constant *>> &Initializers) {
    if (GlobalValue *Existing = Parent.getNamedValue(Added.getName());
        Existing && !Added.hasLocalLinkage()) {
      if (isa<Function>(Added) &&
          Existing->getValueType() != Types.remapType(Added.getValueType()) &&
          !cast<Function>(Added).isIntrinsic())
        throw Failure("a pass declared '" + Added.getName() +
                      "', which the module has with another type");
      if (Existing->getValueID() == Added.getValueID())
        mergeContext(Added, *Existing);
      return Existing;
    }
    Type *Ty = Types.remapType(Added.getValueType());
    if (auto *Variable = dyn_cast<GlobalVariable>(&Added)) {
      auto *New = new GlobalVariable(Parent, Ty, Variable->isConstant(), Added.getLinkage(),
                                     nullptr, Added.getName(), nullptr, Added.getThreadLocalMode(),
                                     Added.getAddressSpace());
      New->copyAttributesFrom(Variable);
      if (Variable->hasInitializer())
        Initializers.emplace_back(New, Variable->getInitializer());
      return New;
    }
    if (!Added.isDeclaration())
      throw Failure("a function pass defined '" + Added.getName() + "'");
    Function *New = Function::Create(cast<FunctionType>(Ty), Added.getLinkage(),
                                     Added.getAddressSpace(), Added.getName(), &Parent);
    copyAttributes(cast<Function>(Added), *New);
    // An intrinsic's name may spell out a struct type, here that of the copy.
    if (auto Remangled = Intrinsic::remangleIntrinsicFunction(New)) {
      New->eraseFromParent();
      return *Remangled;
    }
    return New;
  }

  void copyAttributes(Function &From, Function &To) {
    To.copyAttributesFrom(&From);
    AttributeList List = To.getAttributes();
    for (unsigned Index : List.indexes())
      for (Attribute A : List.getAttributes(Index))
        if (A.isTypeAttribute())
          List = List.replaceAttributeTypeAtIndex(To.getContext(), Index, A.getKindAsEnum(),
                                                  Types.remapType(A.getValueAsType()));
    To.setAttributes(List);
  }

  void moveBody(Function &From, Function &To) {
    To.setPersonalityFn(nullptr);
    copyAttributes(From, To);
    To.clearMetadata();
    To.copyMetadata(&From, 0);
    To.stealArgumentListFrom(From);
    To.splice(To.end(), &From);
    Mapper.remapFunction(To);
  }

  Module &Parent, &Shard;
  const Splitter::Receipt &Receipt;
  TypeMap Types;
  ValueToValueMapTy Values;
  ValueMapper Mapper;
};

} // namespace

void Splitter::splice(unsigned Id, BytesView Bitcode) {
  auto Shard = check(parseBitcodeFile({Bitcode.Data, "shard"}, M.getContext()));
  Splicer(M, *Shard, Receipts.at(Id)).run();
  Receipts.erase(Id);
}

} // namespace graphpm
