#include "slice.h"

#include "link/order.h"
#include "parts/debug_nodes.h"
#include "parts/transfer.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace graphpm {
namespace {

/// An input whose bodies are read on demand, and whose compile units list nothing.
struct OpenInput {
  OpenInput(BytesView Bitcode, LLVMContext &Context)
      : M(*check(getLazyBitcodeModule({Bitcode.Data, "input"}, Context,
                                      /*ShouldLazyLoadMetadata=*/true))
               .release()) {
    check(M.materializeMetadata());
    nameUnnamed(M);
    for (GlobalValue &Global : M.global_values())
      Places.try_emplace(&Global, Places.size());
    for (DICompileUnit *Unit : M.debug_compile_units())
      for (DIGlobalVariableExpression *Each : Unit->getGlobalVariables())
        Entries[Each->getVariable()].push_back(Listed.size()), Listed.emplace_back(Unit, Each);
    emptyUnitLists(M);
  }

  Module &M; // Its context owns it.
  DenseMap<const GlobalValue *, size_t> Places;
  /// What the units listed as their variables, and where each variable is in that.
  std::vector<std::pair<DICompileUnit *, DIGlobalVariableExpression *>> Listed;
  DenseMap<const DIGlobalVariable *, SmallVector<size_t, 1>> Entries;
};

/// Copies definitions, as another slice may import the same ones.
class SliceWriter final : ValueMaterializer {
public:
  SliceWriter(OpenInput &Input, const RegionInput &Wanted)
      : Input(Input), Wanted(Wanted), Slice("slice", Input.M.getContext()),
        Mapper(Values, RF_IgnoreMissingLocals, nullptr, this) {}

  Bytes run() {
    Slice.setTargetTriple(Input.M.getTargetTriple());
    Slice.setDataLayout(Input.M.getDataLayout());
    StringMap<StringRef> NamesInInput;
    for (auto &[InInput, InRegion] : Wanted.Statics)
      NamesInInput[InRegion] = InInput, Known.insert(Input.M.getNamedValue(InInput));
    for (const std::string &Name : Wanted.Taken) {
      auto Static = NamesInInput.find(Name);
      // The region says what is missing.
      if (auto *Global =
              Input.M.getNamedValue(Static == NamesInInput.end() ? Name : Static->second))
        define(*Global);
    }
    // All bodies are there before any is mapped, so that each blockaddress finds its block.
    for (GlobalValue *Global : Defined)
      if (auto *F = dyn_cast<Function>(Global))
        copyBody(*F, *cast<Function>(Mapper.mapValue(*F)));
    for (GlobalValue *Global : Defined)
      Mapper.mapValue(*Global);
    fillTwins();
    copyUnits();
    fillTwins();
    if (LacksBlock)
      throw Failure("a region needs the address of a block in another's function");
    restoreOrder();
    return writeShard(Slice, /*UseListOrder=*/false);
  }

private:
  /// An alias or an ifunc must lead to a definition.
  void define(Constant &C) {
    auto *Global = dyn_cast<GlobalValue>(&C);
    if ((!Global || Defined.insert(Global)) && !isa<Function, GlobalVariable>(C))
      for (Value *Operand : C.operands())
        define(*cast<Constant>(Operand));
  }

  Value *materialize(Value *V) override {
    if (auto *Address = dyn_cast<BlockAddress>(V);
        Address && !Defined.contains(Address->getFunction()))
      return LacksBlock = true, PoisonValue::get(V->getType());
    auto *Original = dyn_cast<GlobalValue>(V);
    if (!Original)
      return nullptr;
    // The plan leaves out most strings, which go where their users go.
    if (isPlainString(*Original) && !Known.contains(Original))
      Defined.insert(Original);
    GlobalValue *Twin = isa<GlobalAlias, GlobalIFunc>(Original) && !Defined.contains(Original)
                            ? declareLike(*Original, Slice)
                            : declareTwin(*Original, Original->getValueType(), "", Slice);
    if (Original->hasLocalLinkage())
      Twin->setLinkage(Original->getLinkage());
    Twin->setName(Original->getName());
    Twins.emplace_back(Original, Twin);
    return Twin;
  }

  void copyBody(Function &From, Function &To) {
    check(From.materialize());
    To.copyAttributesFrom(&From); // Reading the body may have upgraded them.
    for (auto [Old, New] : zip(From.args(), To.args()))
      Values[&Old] = &New;
    for (BasicBlock &Block : From)
      Values[&Block] = CloneBasicBlock(&Block, Values, "", &To, nullptr, /*MapAtoms=*/false);
  }

  void fillTwins() {
    for (; Filled != Twins.size(); ++Filled)
      fill(*Twins[Filled].first, *Twins[Filled].second);
  }

  void fill(GlobalValue &Original, GlobalValue &Twin) {
    auto *Object = dyn_cast<GlobalObject>(&Original);
    auto *F = dyn_cast<Function>(&Twin);
    bool IsDefined = Defined.contains(&Original);
    if (F && !IsDefined)
      F->dropAllReferences(); // Its personality, which is the input's.
    if (F && !IsDefined && !Original.isDeclaration())
      F->setAttributes({}); // The view has them.
    // A declared function has a description for the entries of its calls.
    if (Object && (IsDefined || (F && Original.isDeclaration())))
      cast<GlobalObject>(Twin).copyMetadata(Object, 0);
    if (F)
      return Mapper.remapFunction(*F);
    if (!IsDefined || Original.isDeclaration())
      return;
    Constant *Contents = Mapper.mapConstant(*cast<Constant>(Original.getOperand(0)));
    if (auto *Variable = dyn_cast<GlobalVariable>(&Twin))
      Variable->setInitializer(Contents);
    else
      Twin.setOperand(0, Contents);
    if (Object)
      Mapper.remapGlobalObjectMetadata(cast<GlobalObject>(Twin));
  }

  /// A region numbers an input's units by their places, so each slice has them all.
  void copyUnits() {
    NamedMDNode *Units = Input.M.getNamedMetadata("llvm.dbg.cu");
    if (!Units)
      return;
    Slice.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
    std::set<size_t> Entries;
    for (GlobalValue *Global : Defined)
      if (auto *Variable = dyn_cast<GlobalVariable>(Global)) {
        SmallVector<DIGlobalVariableExpression *> Descriptions;
        Variable->getDebugInfo(Descriptions);
        for (auto *Each : Descriptions)
          for (size_t Entry : Input.Entries.lookup(Each->getVariable()))
            Entries.insert(Entry);
      }
    DenseMap<MDNode *, SmallVector<Metadata *>> Variables;
    for (size_t Entry : Entries)
      Variables[Input.Listed[Entry].first].push_back(Mapper.mapMDNode(*Input.Listed[Entry].second));
    for (MDNode *Unit : Units->operands()) {
      auto *Copy = cast<DICompileUnit>(Mapper.mapMDNode(*Unit));
      if (Variables.contains(Unit))
        Copy->replaceGlobalVariables(MDTuple::get(Slice.getContext(), Variables[Unit]));
      Slice.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Copy);
    }
  }

  /// The mover keeps the order of an input's variables.
  void restoreOrder() {
    auto PlaceOf = [&](auto &Pair) { return Input.Places.lookup(Pair.first); };
    stable_sort(Twins, [&](auto &A, auto &B) { return PlaceOf(A) < PlaceOf(B); });
    for (GlobalValue *Twin : make_second_range(Twins))
      moveToEnd(*Twin);
  }

  OpenInput &Input;
  const RegionInput &Wanted;
  Module Slice;
  SetVector<GlobalValue *> Defined;
  DenseSet<GlobalValue *> Known; // The locals that the plan knows of.
  std::vector<std::pair<GlobalValue *, GlobalValue *>> Twins;
  size_t Filled = 0;
  bool LacksBlock = false;
  ValueToValueMapTy Values;
  ValueMapper Mapper;
};

} // namespace

std::vector<Bytes> sliceInput(BytesView Bitcode, ArrayRef<RegionInput> Wanted) {
  std::vector<std::string> Unsaid;
  auto *Context = new LLVMContext; // It is leaked if this throws: see FatalFailure.
  Context->setDiagnosticHandler(collector(Unsaid, Unsaid));
  Context->setDiscardValueNames(true);
  OpenInput Input(Bitcode, *Context);
  std::vector<Bytes> Slices;
  for (const RegionInput &Each : Wanted)
    Slices.push_back(SliceWriter(Input, Each).run());
  delete Context;
  return Slices;
}

} // namespace graphpm
