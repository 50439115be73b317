#include "numbering.h"

#include "api.h"
#include "link/thin.h"
#include "summary/skeleton.h"

#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/LEB128.h"

using namespace llvm;

namespace graphpm {
namespace {

/// A `Copy` is a definition that other files may have too, as of an inline function.
enum NameKind { Static, List, Copy, Other };

NameKind kindOf(GlobalValue &Global) {
  bool IsCopy = Global.hasLinkOnceODRLinkage() || Global.hasWeakODRLinkage() ||
                Global.hasAvailableExternallyLinkage();
  if (IsCopy && isa<GlobalObject>(Global) && none_of(Global.users(), IsaPred<GlobalAlias>))
    return Copy;
  return Global.hasLocalLinkage() ? Static : Global.hasAppendingLinkage() ? List : Other;
}

struct Listed {
  StringRef Name;
  uint64_t Kind;
  bool IsAlias;
  SmallVector<unsigned, 0> Named;
  SmallVector<unsigned, 0> Keys; // Of a list: for each of those, 1 + the index of its key, or 0.
  GlobalValue *Merged = nullptr; // If the merged module has this very definition.
  bool Taken = false, Seen = false, Copied = false;
};

/// The merged module's symbol table, as it fills.
class Numbering {
public:
  void add(std::vector<Listed> &Input, Module &Merged) {
    for (Listed &Each : Input) {
      // A copy is there to be inlined, until the definition that the linker has picked comes.
      bool Early = Each.Kind == Copy && !Table.lookup(Each.Name).IsDefined;
      GlobalValue *Live = Early ? Merged.getNamedValue(Each.Name) : nullptr;
      Each.Taken = Each.Kind <= List || Each.Merged || (Live && !Live->isDeclaration());
    }
    for (bool Lists : {true, false})
      for (Listed &Root : Input)
        if (Root.Taken && Root.Kind != Static && (Root.Kind == List) == Lists)
          follow(Root, Input);
  }

  void apply() {
    std::vector<StringMapEntry<Holder> *> Changed;
    for (auto &Each : Table)
      if (GlobalValue *Global = Each.second.Global; Global && Global->getName() != Each.first() &&
                                                    !Global->getName().ends_with(NamesakeSuffix))
        Changed.push_back(&Each), Global->setName("");
    for (auto *Each : Changed)
      Each->second.Global->setName(Each->first());
  }

private:
  struct Holder {
    bool IsStatic = false, IsDefined = false;
    GlobalValue *Global = nullptr;
  };

  void follow(Listed &Root, std::vector<Listed> &Input) {
    for (meet(Root); !Bodies.empty();) {
      Listed &User = *Bodies.pop_back_val();
      for (auto [Place, Index] : enumerate(User.Named))
        if (unsigned Key = User.Kind == List ? User.Keys[Place] : 0; Key && !Input[Key - 1].Taken)
          continue;
        else if (Listed &Used = Input[Index]; User.IsAlias && !Used.Taken)
          copy(Used);
        else
          meet(Used);
    }
  }

  /// An alias gets a private copy of a target that the linker has not picked.
  void copy(Listed &Target) {
    if (std::exchange(Target.Copied, true))
      return;
    Bodies.push_back(&Target);
    Table[Table.contains(Target.Name) ? numbered(Target.Name) : Target.Name].IsStatic = true;
  }

  void meet(Listed &Symbol) {
    if (std::exchange(Symbol.Seen, true))
      return;
    bool IsStatic = Symbol.Kind == Static;
    if (Symbol.Taken)
      Bodies.push_back(&Symbol);
    Holder Own{IsStatic, Symbol.Taken && !IsStatic, IsStatic ? Symbol.Merged : nullptr};
    auto [Place, IsFree] = Table.try_emplace(Symbol.Name, Own);
    if (IsFree || !(Symbol.Taken || Place->second.IsStatic))
      return;
    // Any but a list is created with a number. Any but a static then has its name by force.
    if (!IsStatic && Symbol.Kind != List)
      numbered(Symbol.Name);
    if (!IsStatic)
      std::swap(Own, Place->second);
    if (std::string Name = numbered(Symbol.Name); Own.IsStatic)
      Table[Name] = Own;
  }

  std::string numbered(StringRef Stem) {
    while (true)
      if (std::string Name = (Stem + "." + Twine(++Counter)).str(); !Table.contains(Name))
        return Name;
  }

  StringMap<Holder, BumpPtrAllocator> Table;
  SmallVector<Listed *> Bodies;
  unsigned Counter = 0;
};

/// The merge drops a constructor's entry if it does not take the variable that the entry has as its
/// key. This gives that key for what only such an entry names.
DenseMap<const Value *, const Value *> keysIn(const GlobalValue &List) {
  DenseMap<const Value *, const Value *> Keys;
  if (List.getName() == "llvm.global_ctors" || List.getName() == "llvm.global_dtors")
    for (const Value *Each : cast<GlobalVariable>(List).getInitializer()->operands())
      if (auto *Entry = dyn_cast<ConstantStruct>(Each))
        if (auto *Key = dyn_cast<GlobalValue>(Entry->getOperand(2)))
          Keys[Entry->getOperand(1)] = Key, Keys[Key] = Key;
  return Keys;
}

} // namespace

Bytes listNames(Module &Hollow, bool HasSummary) {
  SymbolTable All = summarize(Hollow);
  Bytes Out;
  raw_string_ostream OS(Out.Data);
  encodeULEB128(HasSummary, OS);
  std::vector<const Value *> Globals;
  for (GlobalValue &Each : Hollow.global_values())
    Globals.push_back(&Each);
  for (auto [Global, Named] : zip_equal(Hollow.global_values(), All.Refs)) {
    encodeULEB128(Global.getName().size(), OS), OS << Global.getName();
    encodeULEB128(kindOf(Global), OS);
    encodeULEB128(isa<GlobalAlias>(Global), OS), encodeULEB128(Named.size(), OS);
    for (unsigned Index : Named)
      encodeULEB128(Index, OS);
    if (!Global.hasAppendingLinkage())
      continue;
    auto Keys = keysIn(Global);
    for (unsigned Index : Named) {
      const Value *Key = Keys.lookup(Globals[Index]);
      encodeULEB128(Key ? find(Globals, Key) - Globals.begin() + 1 : 0, OS);
    }
  }
  return Out;
}

void numberStatics(Module &Merged, const std::vector<BytesView> &Lists) {
  std::vector<DenseMap<StringRef, GlobalValue *>> Taken(Lists.size());
  for (GlobalValue &Global : Merged.global_values())
    if (auto Own = Global.isDeclaration() ? std::nullopt : Origin::of(Global))
      Taken.at(Own->Input)[Own->Static.empty() ? Global.getName() : Own->Static] = &Global;
  Numbering Names;
  for (bool HasSummary : {false, true})
    for (auto [Given, Own] : zip(Lists, Taken)) {
      DataExtractor In = compat::littleEndianReader(Given.Data);
      uint64_t At = 0;
      if (In.getULEB128(&At) != HasSummary)
        continue;
      std::vector<Listed> Input;
      while (At < Given.Data.size()) {
        Listed &Next = Input.emplace_back();
        Next.Name = In.getBytes(&At, In.getULEB128(&At));
        Next.Kind = In.getULEB128(&At), Next.IsAlias = In.getULEB128(&At);
        Next.Merged = Own.lookup(Next.Name);
        for (uint64_t Left = In.getULEB128(&At); Left; --Left)
          Next.Named.push_back(In.getULEB128(&At));
        while (Next.Kind == List && Next.Keys.size() < Next.Named.size())
          Next.Keys.push_back(In.getULEB128(&At));
      }
      Names.add(Input, Merged);
    }
  Names.apply();
}

void restartNumbering(Module &M) { M.getValueSymbolTable().LastUnique = 0; }

} // namespace graphpm
