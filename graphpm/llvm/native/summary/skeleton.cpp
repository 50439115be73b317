#include "skeleton.h"

#include "compat/api.h"
#include "compat/numbering.h"
#include "ir/effects.h"
#include "link/bad_debug_info.h"
#include "link/merge.h"
#include "link/thin.h"
#include "module.h"
#include "summary/arguments.h"
#include "summary/excerpt.h"
#include "summary/inference.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace graphpm {
namespace {

/// What a body or an initializer names, in the order in which the merge would come to each.
class Stub {
public:
  void scan(Function &F) {
    for (Value *Operand : F.operands())
      scan(Operand);
    Flags = isInlineViable(F).isSuccess() ? 0u : flag::NO_INLINE;
    for (Instruction &I : instructions(F)) {
      auto *Call = dyn_cast<CallBase>(&I);
      for (Use &Operand : I.operands())
        if (auto *Callee = dyn_cast<GlobalValue>(Operand);
            Callee && Call && Call->isCallee(&Operand))
          ++Named[Callee].Calls, Arguments[Callee].add(*Call);
        else
          scan(Operand, isOnlyLoaded(Operand));
      if (Call && Call->isInlineAsm())
        scanAsm(*Call);
      for (unsigned Kind : compat::FunctionLists)
        if (MDNode *Callees = Call ? Call->getMetadata(Kind) : nullptr)
          for (const MDOperand &Each : Callees->operands())
            if (auto *Callee = mdconst::dyn_extract_or_null<GlobalValue>(Each))
              Named.try_emplace(Callee);
      Flags |= effectsOf(I) | (Call && callsArgument(*Call) ? flag::CALLS_ARGUMENT : 0);
    }
  }

  void scan(Value *V, bool Loaded = false) {
    auto *C = dyn_cast_or_null<Constant>(V);
    if (!C || isa<ConstantData>(C))
      return;
    if (auto *Global = dyn_cast<GlobalValue>(C))
      (Loaded ? Named[Global].Loaded : Named[Global].Escapes) = true;
    else if (auto *Address = dyn_cast<BlockAddress>(C))
      scan(Address->getFunction());
    else if (Loaded &= isa<GEPOperator>(C); Seen.insert({C, Loaded}).second)
      for (Value *Operand : C->operands())
        scan(Operand, Loaded);
  }

  void write(Function &F) {
    auto Linkage = F.getLinkage();
    F.deleteBody();
    F.setLinkage(Linkage);
    IRBuilder<> Out(BasicBlock::Create(F.getContext(), "", &F));
    for (auto [Global, How] : Named) {
      if (auto *Callee = dyn_cast<Function>(Global); Callee && Callee->isIntrinsic())
        continue;
      for (unsigned I = 0; I != std::min(How.Calls, 2u); ++I) {
        CallInst *Call = Out.CreateCall(FunctionType::get(Out.getVoidTy(), false), Global);
        countOnCallee(*Call), Arguments[Global].noteOn(*Call);
      }
      if (How.Escapes)
        Out.CreateStore(Global, PoisonValue::get(Out.getPtrTy()));
      else if (How.Loaded)
        Out.CreateLoad(Out.getInt8Ty(), Global);
      else if (!How.Calls) // Only metadata names it: see `dropMereMentions`.
        Out.CreateFreeze(Global);
    }
    for (auto &[Text, Operands] : Assembly) {
      auto Types = map_to_vector(Operands, [](Value *Each) { return Each->getType(); });
      std::string Constraints = join(SmallVector<StringRef>(Operands.size(), "X"), ",");
      auto *Signature = FunctionType::get(Out.getVoidTy(), Types, false);
      Out.CreateCall(InlineAsm::get(Signature, Text, Constraints, true), Operands.getArrayRef());
    }
    Out.CreateUnreachable();
  }

  /// The first field has the variable's real type.
  void write(GlobalVariable &Variable) {
    SmallVector<Constant *> Fields{PoisonValue::get(Variable.getValueType())};
    append_range(Fields, make_first_range(Named));
    Variable.replaceInitializer(ConstantStruct::getAnon(Variable.getContext(), Fields));
  }

  unsigned Flags = 0;

private:
  struct Uses {
    unsigned Calls = 0;
    bool Loaded = false, Escapes = false;
  };

  static bool isOnlyLoaded(Use &Pointer, unsigned Depth = 0) {
    User *By = Pointer.getUser();
    if (auto *Load = dyn_cast<LoadInst>(By))
      return Load->isSimple();
    if (auto *Copy = dyn_cast<MemTransferInst>(By))
      return !Copy->isVolatile() && &Pointer == &Copy->getRawSourceUse();
    return isa<GetElementPtrInst>(By) && !Pointer.getOperandNo() && Depth < 4 &&
           all_of(By->uses(), [&](Use &Next) { return isOnlyLoaded(Next, Depth + 1); });
  }

  static bool callsArgument(CallBase &Call) {
    Value *Callee = Call.getCalledOperand();
    if (auto *Load = dyn_cast<LoadInst>(Callee))
      if (auto *Table =
              dyn_cast<Argument>(Load->getPointerOperand()->stripInBoundsConstantOffsets()))
        return Table->onlyReadsMemory() && Table->hasNoAliasAttr();
    return isa<Argument>(Callee);
  }

  /// What a direct call does is its callee's to say. An exception is resumed only if one was
  /// thrown.
  static unsigned effectsOf(Instruction &I) {
    auto *Call = dyn_cast<CallBase>(&I);
    auto *Callee = Call ? Call->getCalledFunction() : nullptr;
    if (Callee && !Callee->isIntrinsic())
      return Call->hasOperandBundles() || Call->hasByValArgument() ? flag::READS | flag::WRITES : 0;
    if (I.isLifetimeStartOrEnd() || isa<ResumeInst>(I))
      return 0;
    if (Value *Pointer = getLoadStorePointerOperand(&I);
        Pointer && !I.isVolatile() && !I.isAtomic())
      if (isa<AllocaInst>(getUnderlyingObject(Pointer)))
        return 0;
    return ((Call ? !Call->doesNotThrow() : I.mayThrow()) ? flag::THROWS : 0) |
           (I.mayReadFromMemory() ? flag::READS : 0) |
           (I.mayWriteToMemory() ? flag::READS | flag::WRITES : 0);
  }

  void scanAsm(CallBase &Call) {
    auto &Operands = Assembly[cast<InlineAsm>(Call.getCalledOperand())->getAsmString()];
    for (Value *Operand : map_range(Call.args(), withoutOffset))
      if (isa<GlobalValue>(Operand))
        Operands.insert(Operand);
  }

  MapVector<GlobalValue *, Uses> Named;
  DenseMap<GlobalValue *, PassedArguments> Arguments;        // By callee.
  MapVector<StringRef, SmallSetVector<Value *, 2>> Assembly; // With the symbols among its operands.
  DenseSet<std::pair<Constant *, unsigned>> Seen;
};

bool isInWord(char C) { return isAlnum(C) || C == '_'; }

/// What only `!callees` names is not used. It is in the stubs at first, because the merge comes to
/// it there, and that decides the numbers of statics.
void dropMereMentions(Module &Hollow) {
  for (Function &F : Hollow)
    for (Instruction &I : make_early_inc_range(instructions(F)))
      if (isa<FreezeInst>(I))
        I.eraseFromParent();
}

/// The function or variable whose stub has the only use of `Global`, if there is one.
GlobalObject *onlyUser(GlobalValue &Global) {
  User *By = Global.hasOneUse() ? Global.user_back() : nullptr;
  if (auto *I = dyn_cast_or_null<Instruction>(By))
    return I->getFunction();
  return isa_and_nonnull<ConstantStruct>(By) && By->hasOneUse()
             ? dyn_cast<GlobalVariable>(By->user_back())
             : nullptr;
}

/// Erases each of the `Candidates` whose only use is in the stub of one of the `Users`.
void leaveOutStrings(Module &M, ArrayRef<GlobalVariable *> Candidates,
                     const DenseSet<Value *> &Users) {
  DenseSet<Value *> Strings;
  SetVector<GlobalVariable *> Tables;
  for (GlobalVariable *Each : Candidates) {
    Each->removeDeadConstantUsers();
    GlobalObject *By = onlyUser(*Each);
    if (!Users.contains(By))
      continue;
    Strings.insert(Each);
    if (isa<Function>(By))
      cast<Instruction>(Each->user_back())->eraseFromParent();
    else
      Tables.insert(cast<GlobalVariable>(By));
  }
  for (GlobalVariable *Table : Tables) {
    Constant *Old = Table->getInitializer();
    SmallVector<Constant *> Fields;
    for (Value *Field : Old->operands())
      if (!Strings.contains(Field))
        Fields.push_back(cast<Constant>(Field));
    Table->replaceInitializer(ConstantStruct::getAnon(M.getContext(), Fields));
    Old->destroyConstant();
  }
  for (GlobalVariable &Each : make_early_inc_range(M.globals()))
    if (Strings.contains(&Each))
      Each.eraseFromParent();
}

} // namespace

void Origin::attach(GlobalValue &Global, uint64_t Input, unsigned Row, bool HasStub) {
  StringRef Static = Global.hasLocalLinkage() ? Global.getName() : "";
  Global.setPartition((Twine(Input) + " " + Twine(Row) + (HasStub ? "+" : " ") + Static).str());
}

std::optional<Origin> Origin::of(const GlobalValue &Global) {
  StringRef Text = Global.getPartition();
  Origin Own;
  if (Text.consumeInteger(10, Own.Input) || !Text.consume_front(" ") ||
      Text.consumeInteger(10, Own.Row) || Text.empty())
    return std::nullopt;
  Own.HasStub = Text.front() == '+', Own.Static = Text.drop_front();
  return Own;
}

void placeOrigins(Module &Merged, const std::vector<uint64_t> &Tags) {
  DenseMap<uint64_t, size_t> Places;
  for (auto [Place, Tag] : enumerate(Tags))
    Places[Tag] = Place;
  for (GlobalValue &Global : Merged.global_values())
    if (auto From = Origin::of(Global); From && Places.lookup(From->Input) != From->Input)
      Global.setPartition(
          (Twine(Places.lookup(From->Input)) + " " + Global.getPartition().split(' ').second)
              .str());
}

bool isInSkeletons(unsigned Kind) {
  return !is_contained<unsigned>({LLVMContext::MD_dbg, LLVMContext::MD_prof, LLVMContext::MD_type,
                                  LLVMContext::MD_vcall_visibility},
                                 Kind);
}

bool isInViews(unsigned Kind) { return isInSkeletons(Kind) && Kind != LLVMContext::MD_associated; }

void removeScaffolding(GlobalValue &Global) {
  auto From = Origin::of(Global);
  if (!From)
    return;
  Global.setPartition("");
  if (auto *F = dyn_cast<Function>(&Global))
    forgetPresumption(*F);
  if (From->HasStub) {
    auto &Variable = cast<GlobalVariable>(Global);
    bool Defined = Variable.hasInitializer(); // The merge may have dropped a definition.
    Variable.replaceInitializer(PoisonValue::get(Variable.getValueType()->getStructElementType(0)));
    if (!Defined)
      Variable.setInitializer(nullptr);
  }
}

bool isPlainString(const GlobalValue &Global) {
  auto *Variable = dyn_cast<GlobalVariable>(&Global);
  return Variable && Variable->hasPrivateLinkage() && Variable->hasGlobalUnnamedAddr() &&
         Variable->isConstant() && !Variable->hasSection() && !Variable->hasComdat() &&
         Variable->getName().starts_with(".str") && Variable->hasInitializer() &&
         isa<ConstantData>(Variable->getInitializer());
}

void nameUnnamed(Module &M) {
  unsigned Count = 0;
  for (GlobalValue &Global : M.global_values())
    if (!Global.hasName())
      Global.setName("__unnamed_" + Twine(++Count));
}

Skeleton::Skeleton(BytesView Bitcode, uint64_t Tag) {
  std::vector<BitcodeModule> Parts = check(getBitcodeModuleList({Bitcode.Data, "input"}));
  if (Parts.size() != 1)
    throw Failure("it holds more than one module");
  auto *Held = new LLVMContext; // It is leaked if this throws: see FatalFailure.
  Held->setDiagnosticHandler(collector(Unsaid, Unsaid));
  Held->setDiscardValueNames(true);
  // Views list their context's kinds, so the program's first inline assembly would change them all.
  Held->getMDKindID("srcloc");
  M = check(Parts[0].parseModule(*Held)).release();

  if (check(Parts[0].getLTOInfo()).IsThinLTO)
    prepareThinModule(*M);
  dropOutdatedDebugInfo(*M);
  nameUnnamed(*M);
  Facts = outline(*M), Source = M->getSourceFileName();
  for (DICompileUnit *Unit : M->debug_compile_units())
    HasMacros |= !Unit->getMacros().empty();
  TrustsPointers = hasTrustingIndirectCall(*M), IsSampled = hasSampleProfile(*M);
  presumeExact(*M);
  hollow(Tag);
  for (StringRef Name : {"llvm.dbg.cu", "llvm.gcov"}) // The lists of compile units.
    if (NamedMDNode *Units = M->getNamedMetadata(Name))
      Units->eraseFromParent();
  // LTO drops what is dead, and orders its inputs, by whether they have summaries of LLVM's kind.
  HasSummary = check(Parts[0].getLTOInfo()).HasSummary;
  Names = listNames(*M, HasSummary);
  dropMereMentions(*M);
  Context.reset(Held);
}

/// Replaces what the module defines by stubs, and fills the side table.
void Skeleton::hollow(uint64_t Tag) {
  SymbolTable Real = summarize(*M);
  IncludesFiles = StringRef(Real.ModuleAsm).contains_insensitive(".include");
  Table = {Real.Flags,
           Real.Sizes,
           Real.Digests,
           Real.Ties["debug-fragment"],
           {Real.EntryCounts.begin(), Real.EntryCounts.end()}};
  if (M->getProfileSummary(/*IsCS=*/false))
    for (auto [Row, F] : enumerate(*M)) // Functions have the first rows.
      if (auto Profile = profileOf(F))
        Table.Profiles[Row] = std::move(*Profile);

  // All are read before any is emptied, as the address of a block does not outlive the block.
  std::vector<Stub> Stubs(Real.Names.size());
  for (auto [Global, Own] : zip(M->global_values(), Stubs))
    if (auto *F = dyn_cast<Function>(&Global))
      Own.scan(*F);
    else if (isa<GlobalVariable>(Global) && !Global.isDeclaration())
      Own.scan(Global.getOperand(0));

  auto HasString = [](StringRef Text) { return Text.contains(".str"); };
  bool AsmNamesStrings = HasString(Real.ModuleAsm) || any_of(Real.AsmTexts, HasString);
  StringSet<> Words;
  for (StringRef Text : concat<const std::string>(ArrayRef(Real.ModuleAsm), Real.AsmTexts))
    while (!(Text = Text.drop_until(isInWord)).empty())
      Text = Text.substr(Words.insert(Text.take_while(isInWord)).first->getKeyLength());
  Rows.reserve(Stubs.size());
  for (auto [Row, Global, Own, Flags] : enumerate(M->global_values(), Stubs, Table.Flags)) {
    Rows.emplace_back(&Global);
    HasPartitions |= Global.hasPartition();
    Global.setPartition("");
    auto *Object = dyn_cast<GlobalObject>(&Global);
    SmallVector<std::pair<unsigned, MDNode *>> Attachments; // Which a function loses with its body.
    if (Object)
      Object->getAllMetadata(Attachments), Object->clearMetadata();
    if (Global.isDeclaration() || Global.hasAppendingLinkage()) {
      Flags = 0;
    } else {
      Flags |= Own.Flags | (Global.hasLocalLinkage() ? flag::WAS_STATIC : 0u);
      if (StringRef Name = Global.getName();
          Global.hasInternalLinkage() && all_of(Name, isInWord) && !Words.contains(Name))
        Flags |= flag::UNKNOWN_TO_OWN_ASM;
      if (isPlainString(Global) && !AsmNamesStrings)
        Strings.push_back(cast<GlobalVariable>(&Global));
      bool HasStub = isa<GlobalVariable>(Global) && !Global.hasCommonLinkage();
      Origin::attach(Global, Tag, Row, HasStub);
      if (auto *F = dyn_cast<Function>(&Global))
        Own.write(*F);
      else if (HasStub)
        Own.write(cast<GlobalVariable>(Global));
    }
    for (auto [Kind, Node] : Attachments)
      if (isInSkeletons(Kind))
        Object->addMetadata(Kind, *Node);
  }
  for (Function &F : make_early_inc_range(*M))
    if (F.isIntrinsic() && F.use_empty())
      F.eraseFromParent();
}

std::pair<Bytes, Bytes> Skeleton::finish(BytesView Bitcode,
                                         const std::vector<unsigned> &NeverImported,
                                         const std::vector<unsigned> &InExcerpt) {
  LLVMContext *Held = Context.release(); // As in the constructor.
  if (!Held)
    throw Failure("the skeleton is already finished");
  DenseSet<Value *> Users;
  for (unsigned Row : NeverImported)
    Users.insert(Rows.at(Row));
  leaveOutStrings(*M, Strings, Users);
  Bytes Written = HasSummary ? writeForMerge({M}) : writeBitcode(*M, false);
  StringSet<> Small;
  for (unsigned Row : InExcerpt)
    if (Value *Kept = Rows.at(Row))
      Small.insert(Kept->getName());
  Rows.clear();
  delete Held;
  return {std::move(Written), makeExcerpt(Bitcode, Small)};
}

} // namespace graphpm
