#include "printing.h"

#include "compat/private_access.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr unsigned SmallModule = 100; // Symbols.

void findUnnamed(Value &V, SmallSetVector<GlobalValue *, 4> &Found) {
  for (Value *Operand : cast<User>(V).operands())
    if (auto *Global = dyn_cast_or_null<GlobalValue>(Operand)) {
      if (!Global->hasName())
        Found.insert(Global);
    } else if (isa_and_nonnull<Constant>(Operand)) {
      findUnnamed(*Operand, Found);
    }
}

} // namespace

Printer &Printer::of(Session &S) {
  S.requireOpen();
  if (!S.Printing)
    S.Printing = std::make_shared<Printer>(S);
  Printer &Own = *S.Printing;
  if (std::exchange(Own.Edits, S.EditCount) != S.EditCount) {
    Own.Slots.clear();
    Own.Globals.clear();
    Own.Small = hasNItemsOrLess(S.M, SmallModule) && hasNItemsOrLess(S.M.globals(), SmallModule);
  }
  return Own;
}

Printer::Printer(Session &S) : S(S), Empty("", S.M.getContext()), NoSlots(&Empty) {
  Empty.setDataLayout(S.M.getDataLayout());
}

ModuleSlotTracker &Printer::slots(const Function *F) {
  auto &Own = Slots[Small ? nullptr : F];
  // Told that the module has all the metadata, it does not walk that of the function.
  if (!Own)
    Own = std::make_unique<ModuleSlotTracker>(Small ? &S.M : &Empty, true);
  if (F && Own->getMachine())
    Own->incorporateFunction(*F);
  return *Own;
}

unsigned Printer::numberOf(GlobalValue &Unnamed) {
  if (Globals.empty())
    for (GlobalValue &Each : concat<GlobalValue>(S.M.globals(), S.M.aliases(), S.M.ifuncs(), S.M))
      if (!Each.hasName())
        Globals.try_emplace(&Each, Globals.size());
  return Globals.lookup(&Unnamed);
}

std::string Printer::local(Value &V, function_ref<void(raw_ostream &, ModuleSlotTracker &)> Print) {
  auto *Block = isa<Instruction>(V) ? cast<Instruction>(V).getParent() : dyn_cast<BasicBlock>(&V);
  Function &F = *(Block ? Block->getParent() : cast<Argument>(V).getParent());
  std::string Out;
  raw_string_ostream OS(Out);
  if (Small) {
    Print(OS, slots(&F));
    return Out;
  }
  // The empty module has no numbers for symbols without names, so they borrow theirs as names.
  SmallSetVector<GlobalValue *, 4> Unnamed;
  if (isa<Instruction>(V))
    findUnnamed(V, Unnamed);
  else if (Block)
    for (Instruction &I : *Block)
      findUnnamed(I, Unnamed);
  for (GlobalValue *Each : Unnamed)
    Each->setName(Twine(numberOf(*Each)));
  claimParent(F, &Empty);
  Print(OS, slots(&F));
  claimParent(F, &S.M);
  for (GlobalValue *Each : Unnamed) {
    std::string Quoted = "@\"" + Each->getName().str() + "\"";
    for (size_t At; (At = Out.find(Quoted)) != std::string::npos;)
      Out.replace(At, Quoted.size(), "@" + std::to_string(numberOf(*Each)));
    Each->setName("");
  }
  if (!StringRef(Out).contains("%\"type 0x"))
    return numbered(Out, /*Locations=*/true);
  // Only the whole module can number a struct type that has no name.
  Out.clear();
  ModuleSlotTracker Whole(&S.M, false);
  Whole.getMachine();
  Whole.incorporateFunction(F);
  Print(OS, Whole);
  return Out;
}

/// LLVM prints a node that has no number as its address, and such a location in full.
std::string Printer::numbered(StringRef Printed, bool Locations) {
  std::string Out;
  while (!Printed.empty()) {
    size_t Length = Printed.find_first_of("\"<!", 1);
    bool IsNode = false;
    if (Printed[0] == '"') {
      Length = Printed.find('"', 1);
      Length += Length != StringRef::npos;
    } else if ((IsNode = Printed.starts_with("<0x"))) {
      Length = Printed.find('>') + 1;
    } else if ((IsNode = (Locations || !Out.empty()) && Printed.starts_with("!DILocation(") &&
                         Out != "distinct ")) {
      int Depth = 1;
      for (Length = Printed.find('(') + 1; Depth; ++Length)
        Depth += (Printed[Length] == '(') - (Printed[Length] == ')');
    }
    StringRef Part = Printed.take_front(Length);
    Out += IsNode ? "!" + std::to_string(Nodes.try_emplace(Part, Nodes.size()).first->second)
                  : Part.str();
    Printed = Printed.drop_front(Part.size());
  }
  return Out;
}

std::string Printer::text(Value &V) {
  std::string Out;
  raw_string_ostream OS(Out);
  if (isa<Instruction, BasicBlock, Argument>(V))
    Out = local(V, [&](raw_ostream &To, ModuleSlotTracker &Own) { V.print(To, Own); });
  else
    V.print(OS);
  return StringRef(Out).trim().str();
}

std::string Printer::operand(Value &V, bool WithType) {
  if (isa<Instruction, BasicBlock, Argument>(V))
    return local(
        V, [&](raw_ostream &To, ModuleSlotTracker &Own) { V.printAsOperand(To, WithType, Own); });
  std::string Out;
  raw_string_ostream OS(Out);
  V.printAsOperand(OS, WithType);
  return Out;
}

std::string Printer::text(const MDNode &Node) {
  std::string Out;
  raw_string_ostream OS(Out);
  if (Small)
    Node.print(OS, slots(nullptr), &S.M);
  else
    Out = raw(Node, /*AsOperand=*/false);
  // An expression is never numbered, so it has no " = ".
  StringRef Body = StringRef(Out).contains(" = ") ? StringRef(Out).split(" = ").second : Out;
  return Small ? Body.str() : numbered(Body, /*Locations=*/false);
}

std::string Printer::raw(const Metadata &MD, bool AsOperand) {
  std::string Out;
  raw_string_ostream OS(Out);
  AsOperand ? MD.printAsOperand(OS, NoSlots, &Empty) : MD.print(OS, NoSlots, &Empty);
  return Out;
}

} // namespace graphpm
