#include "fingerprint.h"

#include "compat/private_access.h"
#include "parts/context.h"
#include "parts/shard.h"

#include "llvm/ADT/StableHashing.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Without what LLVM and graphpm add to tell symbols apart, as in `helper.12` or `helper.copy`.
std::string unnumberedName(const GlobalValue &Symbol) {
  auto [Before, After] = Symbol.getName().split(IdMark);
  SmallVector<StringRef> Words;
  Before.split(Words, '.');
  After.substr(16).split(Words, '.', -1, /*KeepEmpty=*/false);
  auto IsAdded = [](StringRef Word) {
    return Word == "copy" || Word == "promoted" || (!Word.empty() && all_of(Word, isDigit));
  };
  Words.erase(std::remove_if(Words.begin() + 1, Words.end(), IsAdded), Words.end());
  return join(Words, ".");
}

/// None if the part has only a stand-in for it.
const Constant *knownInitializer(const GlobalValue &Symbol) {
  auto *Data = dyn_cast<GlobalVariable>(&Symbol);
  bool IsKnown = Data && Data->hasInitializer() && !Data->isExternallyInitialized();
  return IsKnown ? Data->getInitializer() : nullptr;
}

/// A constant that the compiler has made and named, such as a string or a switch's table.
/// constmerge may put another function's in its place.
bool isAnonymous(const GlobalValue &Symbol) {
  auto *Data = dyn_cast<GlobalVariable>(&Symbol);
  return Data && Data->isConstant() && Data->hasGlobalUnnamedAddr() &&
         (Data->hasPrivateLinkage() || Data->getName().contains(IdMark));
}

/// The text of a string literal, in quotes.
std::optional<std::string> literalIn(const GlobalValue &Symbol) {
  const Constant *Data = knownInitializer(Symbol);
  if (!Data || !(Symbol.getName().starts_with(".str") || unnumberedName(Symbol) == "str"))
    return {};
  auto *Text = dyn_cast<ConstantDataSequential>(Data);
  return ("\"" + (Text ? Text->getRawDataValues().rtrim('\0').take_front(60) : "") + "\"").str();
}

class Fingerprinter {
public:
  explicit Fingerprinter(bool RealLines) : RealLines(RealLines) {}

  Fingerprint of(const GlobalObject &Symbol) {
    Code = Attributes = Lines = 0, Literals.clear();
    auto *F = dyn_cast<Function>(&Symbol);
    bool Defined = F ? !F->empty() && !isStandIn(*F) : knownInitializer(Symbol) != nullptr;
    if (F)
      mix(Attributes, hashOf(F->getAttributes()), F->getCallingConv());
    if (Defined)
      F ? addBody(*F) : addData(cast<GlobalVariable>(Symbol));
    const char *Role = !Defined                                 ? "declaration"
                       : Symbol.hasAvailableExternallyLinkage() ? "copy"
                                                                : "own";
    std::string Name = literalIn(Symbol).value_or(unnumberedName(Symbol));
    return {Symbol.getName().str(), Name, Role, Code, Attributes, Lines, Literals};
  }

private:
  template <typename... Words> static void mix(stable_hash &Into, Words... Each) {
    stable_hash All[] = {Into, stable_hash(Each)...};
    Into = stable_hash_combine(All);
  }

  void addData(const GlobalVariable &Variable) {
    Code = hashOf(*Variable.getInitializer(), /*InCode=*/false);
    SmallVector<DIGlobalVariableExpression *> Descriptions;
    if (RealLines && !isAnonymous(Variable))
      Variable.getDebugInfo(Descriptions);
    for (auto *Description : Descriptions)
      mix(Lines, Description->getVariable()->getLine());
  }

  void addBody(const Function &F) {
    DenseMap<const Value *, unsigned> Locals;
    for (const Argument &Each : F.args())
      Locals.try_emplace(&Each, Locals.size());
    for (const BasicBlock &Block : F) {
      Locals.try_emplace(&Block, Locals.size());
      for (const Instruction &I : Block)
        Locals.try_emplace(&I, Locals.size());
    }
    Code = hashOf(F.getFunctionType());
    Lines = RealLines && F.getSubprogram() ? F.getSubprogram()->getLine() : 0;
    for (const Instruction &I : instructions(F)) {
      mix(Code, I.getOpcode(), hashOf(I.getType()), I.getRawSubclassOptionalData());
      for (const Value *Operand : I.operand_values())
        if (auto *C = dyn_cast<Constant>(Operand))
          mix(Code, hashOf(*C, /*InCode=*/true));
        else if (auto *Assembly = dyn_cast<InlineAsm>(Operand))
          mix(Code, xxh3_64bits(Assembly->getAsmString()));
        else
          mix(Code, Locals.lookup(Operand));
      addAllButOperands(I);
      if (const DebugLoc &Place = I.getDebugLoc())
        mix(Lines, RealLines ? Place.getLine() : 0, Place.getCol());
    }
  }

  void addAllButOperands(const Instruction &I) {
    if (auto *Call = dyn_cast<CallBase>(&I))
      return mix(Attributes, hashOf(Call->getAttributes()), subclassData(I));
    mix(Code, subclassData(I));
    if (auto *Address = dyn_cast<GetElementPtrInst>(&I))
      mix(Code, hashOf(Address->getSourceElementType()));
    else if (auto *Slot = dyn_cast<AllocaInst>(&I))
      mix(Code, hashOf(Slot->getAllocatedType()));
    else if (auto *Switch = dyn_cast<SwitchInst>(&I))
      for (auto &Case : Switch->cases())
        mix(Code, hashOf(*Case.getCaseValue(), /*InCode=*/true));
    else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I))
      for (int Lane : Shuffle->getShuffleMask())
        mix(Code, Lane);
    else if (auto *Member = dyn_cast<ExtractValueInst>(&I))
      for (unsigned Index : Member->indices())
        mix(Code, Index);
  }

  /// Constants can nest deeply, and tables can be huge. A part has the contents of the anonymous
  /// constants that its code names. Of those that only data names, it may have just an id.
  stable_hash hashOf(const Constant &Start, bool InCode) {
    SmallVector<std::pair<const Constant *, bool>> Pending{{&Start, InCode}};
    SmallPtrSet<const Constant *, 8> Seen;
    stable_hash Hash = 0;
    while (!Pending.empty()) {
      auto [C, IsNear] = Pending.pop_back_val();
      if (auto *Symbol = dyn_cast<GlobalValue>(C)) {
        bool ById = isAnonymous(*Symbol) && !IsNear && Symbol->getName().contains(IdMark);
        const Constant *Data = isAnonymous(*Symbol) && !ById ? knownInitializer(*Symbol) : nullptr;
        if (!Data)
          mix(Hash, xxh3_64bits(ById ? Symbol->getName().str() : unnumberedName(*Symbol)));
        else if (Seen.insert(C).second)
          Pending.emplace_back(Data, false);
        if (auto Text = Data ? literalIn(*Symbol) : std::nullopt)
          Literals.push_back(*Text);
        continue;
      }
      mix(Hash, C->getValueID(), hashOf(C->getType()));
      if (auto *Data = dyn_cast<ConstantDataSequential>(C))
        mix(Hash, xxh3_64bits(Data->getRawDataValues()));
      else if (auto *Whole = dyn_cast<ConstantInt>(C))
        mix(Hash, Whole->getValue().getRawData()[0]);
      else if (auto *Real = dyn_cast<ConstantFP>(C))
        mix(Hash, Real->getValue().bitcastToAPInt().getRawData()[0]);
      else if (Seen.insert(C).second)
        for (const Value *Operand : C->operands())
          if (auto *Part = dyn_cast<Constant>(Operand))
            Pending.emplace_back(Part, IsNear);
    }
    return Hash;
  }

  stable_hash hashOf(Type *Ty) {
    if (stable_hash Known = Types.lookup(Ty))
      return Known;
    stable_hash Hash = Ty->getTypeID();
    mix(Hash, Ty->getPrimitiveSizeInBits().getKnownMinValue(),
        Ty->isArrayTy() ? Ty->getArrayNumElements() : 0);
    for (Type *Part : Ty->subtypes())
      mix(Hash, hashOf(Part));
    return Types[Ty] = Hash;
  }

  stable_hash hashOf(AttributeList List) {
    auto [Entry, IsNew] = Lists.try_emplace(List);
    for (unsigned Index : (IsNew ? List : AttributeList()).indexes())
      for (Attribute A : List.getAttributes(Index))
        if (A.isTypeAttribute()) // The struct in `sret(%T)` would be printed as its address.
          mix(Entry->second, Index, A.getKindAsEnum(), hashOf(A.getValueAsType()));
        else
          mix(Entry->second, Index, xxh3_64bits(A.getAsString()));
    return Entry->second;
  }

  bool RealLines;
  stable_hash Code = 0, Attributes = 0, Lines = 0;
  std::vector<std::string> Literals;
  DenseMap<Type *, stable_hash> Types;
  DenseMap<AttributeList, stable_hash> Lists;
};

} // namespace

std::vector<Fingerprint> fingerprints(Module &M, bool RealLines) {
  Fingerprinter Hashes(RealLines);
  std::vector<Fingerprint> All;
  for (GlobalObject &Symbol : M.global_objects())
    if (Symbol.hasName() && !isPlaceholder(Symbol) && !Symbol.getName().starts_with("llvm."))
      All.push_back(Hashes.of(Symbol));
  return All;
}

} // namespace graphpm
