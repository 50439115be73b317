#include "debug_nodes.h"

#include "join/dwarf/merge.h"
#include "join/dwarf/variables.h"
#include "link/bad_debug_info.h"
#include "support.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Goes from symbols to all the nodes that they lead to. `IsNew` says whether to go on from one.
template <typename Visitor> class NodeWalk {
public:
  explicit NodeWalk(Visitor IsNew) : IsNew(IsNew) {}

  void from(Metadata *Start) {
    for (Pending.push_back(Start); !Pending.empty();)
      if (auto *Node = dyn_cast_or_null<MDNode>(Pending.pop_back_val()); Node && IsNew(Node))
        append_range(Pending, Node->operands());
  }

  void from(GlobalObject &Object) {
    SmallVector<MDNode *> Descriptions;
    Object.getMetadata(LLVMContext::MD_dbg, Descriptions);
    for (MDNode *Each : Descriptions)
      from(Each);
    if (auto *F = dyn_cast<Function>(&Object))
      for (Instruction &I : instructions(*F)) {
        from(I.getDebugLoc().getAsMDNode());
        for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
          from(Record.getVariable()), from(Record.getDebugLoc().getAsMDNode());
        if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->getCalledFunction())
          from(Call->getCalledFunction()->getSubprogram());
      }
  }

private:
  Visitor IsNew;
  SmallVector<Metadata *, 64> Pending;
};

uint64_t hashOfUnnamed(const DICompositeType &Type);

/// One macro may make several types on one line, so even a small difference within them counts.
void spell(raw_ostream &OS, const DINode *Node, unsigned Depth) {
  if (!Node)
    return;
  // One region may have the definition of such a class, and another only a declaration.
  if (auto *Class = dyn_cast<DICompositeType>(Node); Class && Class->getRawIdentifier()) {
    OS << '(' << Class->getIdentifier() << ')';
    return;
  }
  OS << Node->getTag() << '(';
  if (auto *Enumerator = dyn_cast<DIEnumerator>(Node))
    OS << Enumerator->getName() << Enumerator->getValue();
  if (auto *Scope = dyn_cast<DIScope>(Node))
    OS << Scope->getName() << ' ' << Scope->getFilename();
  if (auto *Block = dyn_cast<DILexicalBlock>(Node))
    OS << Block->getLine() << ' ' << Block->getColumn();
  if (auto *Type = dyn_cast<DIType>(Node))
    OS << ' ' << Type->getLine() << ' ' << Type->getSizeInBits() << ' ' << Type->getOffsetInBits()
       << ' ' << Type->isForwardDecl();
  if (auto *Derived = dyn_cast<DIDerivedType>(Node); Derived && Depth)
    spell(OS, Derived->getBaseType(), Depth - 1);
  if (auto *Range = dyn_cast<DISubrange>(Node))
    if (auto *Count = dyn_cast_if_present<ConstantInt *>(Range->getCount()))
      OS << Count->getValue();
  if (auto *Signature = dyn_cast<DISubroutineType>(Node); Signature && Depth)
    for (const DIType *Each : Signature->getTypeArray())
      spell(OS, Each, Depth - 1);
  if (auto *Composite = dyn_cast<DICompositeType>(Node); Composite && Depth) {
    if (Composite->getTag() == llvm::dwarf::DW_TAG_array_type) {
      spell(OS, Composite->getBaseType(), Depth);
      for (const DINode *Range : Composite->getElements())
        spell(OS, Range, 0);
    } else if (Composite->getName().empty()) {
      OS << hashOfUnnamed(*Composite); // With no name, it cannot lead back to itself.
    }
  }
  OS << ')';
}

/// What tells a type from all others.
struct Identity {
  uint64_t Hash;
  /// Two files may mean different things by one struct, so a definition without an ODR identifier
  /// is its input's own, as it is in the merged module.
  bool OfInput;

  /// An emptied type has this in place of its elements, until `list`.
  MDTuple *write(LLVMContext &Context) const {
    auto Field = [&](uint64_t Value) {
      return ConstantAsMetadata::get(ConstantInt::get(Context, APInt(64, Value)));
    };
    return MDTuple::get(Context, {Field(Hash), Field(OfInput)});
  }

  static std::optional<Identity> read(const DICompositeType &Type) {
    MDTuple *Fields = Type.getElements().get();
    if (!Fields || Fields->getNumOperands() != 2 || !mdconst::hasa<Constant>(Fields->getOperand(0)))
      return std::nullopt;
    auto Field = [&](unsigned Place) {
      return mdconst::extract<ConstantInt>(Fields->getOperand(Place))->getZExtValue();
    };
    return Identity{Field(0), bool(Field(1))};
  }
};

Identity identityOf(const DICompositeType &Type) {
  if (auto Kept = Identity::read(Type))
    return *Kept;
  if (!Type.getIdentifier().empty()) // As in the merge, a declaration is its definition.
    return {xxh3_64bits(Type.getIdentifier()), false};
  SmallString<512> Text;
  raw_svector_ostream OS(Text);
  for (const DIScope *Scope = &Type; Scope; Scope = Scope->getScope())
    spell(OS, Scope, 0);
  for (const DINode *Element : Type.getElements())
    spell(OS, Element, 6);
  return {xxh3_64bits(Text),
          Type.isDistinct() || Type.getTag() != llvm::dwarf::DW_TAG_enumeration_type};
}

uint64_t hashOfUnnamed(const DICompositeType &Type) { return identityOf(Type).Hash; }

/// A C struct, union or enum outside any function. Nothing refers to its members.
DICompositeType *asSharedType(MDNode *Node) {
  auto *Type = dyn_cast<DICompositeType>(Node);
  if (!Type || !Type->getRawElements() || !Type->getIdentifier().empty())
    return nullptr;
  for (DIScope *Scope = Type->getScope(); Scope; Scope = Scope->getScope())
    if (isa<DILocalScope>(Scope))
      return nullptr;
  bool IsEnum = Type->getTag() == llvm::dwarf::DW_TAG_enumeration_type;
  return IsEnum || (Type->isDistinct() && Type->getTag() != llvm::dwarf::DW_TAG_array_type)
             ? Type
             : nullptr;
}

/// The whole merge drops it, and can name the input in its warning.
void requireCurrentVersion(Module &Input) {
  if (hasOutdatedDebugInfo(Input))
    throw Failure("an input has debug info of an old version");
}

/// The unit of an input that has just one, in C.
DICompileUnit *unitInC(Module &Input) {
  requireCurrentVersion(Input);
  auto Units = Input.debug_compile_units();
  if (!hasSingleElement(Units))
    return nullptr;
  DISourceLanguageName Language = (*Units.begin())->getSourceLanguage();
  bool IsC = Language.hasVersionedName()
                 ? Language.getName() == llvm::dwarf::DW_LNAME_C
                 : llvm::dwarf::isC(llvm::dwarf::SourceLanguage(Language.getName())) &&
                       Language.getName() != llvm::dwarf::DW_LANG_ObjC;
  return IsC ? *Units.begin() : nullptr;
}

/// Whether the variable must be listed even if it is dead, which no region would define. Without
/// its entry, a debugger would print another variable of that name.
bool hidesNamesakes(const GlobalVariable &Variable, const DIGlobalVariable &Description) {
  return !Description.getName().empty() && !Variable.isWeakForLinker() &&
         !isa_and_nonnull<DILocalScope>(Description.getScope());
}

void dropListsButVariables(DICompileUnit &Unit) {
  Unit.replaceEnumTypes(nullptr), Unit.replaceRetainedTypes(nullptr);
  Unit.replaceImportedEntities(nullptr), Unit.replaceMacros(nullptr);
}

} // namespace

void retainSharedTypes(Module &Input) {
  DICompileUnit *Unit = unitInC(Input);
  if (!Unit)
    return;
  SmallVector<Metadata *> Retained;
  for (DIScope *Each : Unit->getRetainedTypes())
    Retained.push_back(Each);
  DenseSet<MDNode *> Seen;
  NodeWalk Walk([&](MDNode *Node) {
    bool IsNew = Seen.insert(Node).second;
    if (IsNew && asSharedType(Node))
      Retained.push_back(Node);
    return IsNew;
  });
  Walk.from(Unit);
  for (GlobalObject &Object : Input.global_objects())
    check(Object.materialize()), Walk.from(Object);
  Unit->replaceRetainedTypes(MDTuple::get(Input.getContext(), Retained));
}

void DebugNodes::emptySharedTypes(Module &Input, ArrayRef<GlobalValue *> Taken) const {
  if (!unitInC(Input))
    return;
  DenseSet<MDNode *> Seen;
  NodeWalk Walk([&](MDNode *Node) {
    if (Inputs.contains(Node) || !Seen.insert(Node).second) // An earlier input may have that enum.
      return false;
    if (DICompositeType *Type = asSharedType(Node))
      Type->replaceElements(identityOf(*Type).write(Input.getContext()));
    return true;
  });
  for (GlobalValue *Global : Taken)
    if (auto *Object = dyn_cast<GlobalObject>(Global))
      check(Object->materialize()), Walk.from(*Object);
}

void pruneDebugInfo(Module &Input, const DenseSet<GlobalVariable *> &Defined, bool HasUnitLists) {
  requireCurrentVersion(Input);
  // With whether it is to stay. A unit lists the expression that a variable had before globalopt
  // split or shrank it, so the two are matched by the variable.
  DenseMap<const DIGlobalVariable *, bool> Attached;
  for (GlobalVariable &Variable : Input.globals()) {
    if (!Variable.hasMetadata())
      continue;
    SmallVector<DIGlobalVariableExpression *> Descriptions;
    Variable.getDebugInfo(Descriptions);
    for (auto *Each : Descriptions)
      Attached[Each->getVariable()] |=
          Defined.contains(&Variable) ||
          (HasUnitLists && hidesNamesakes(Variable, *Each->getVariable()));
    if (!Defined.contains(&Variable))
      for (unsigned Kind : {LLVMContext::MD_dbg, LLVMContext::MD_associated})
        Variable.eraseMetadata(Kind);
  }
  for (DICompileUnit *Unit : Input.debug_compile_units()) {
    SmallVector<Metadata *> Kept;
    for (DIGlobalVariableExpression *Each : Unit->getGlobalVariables())
      if (Attached.lookup_or(Each->getVariable(), HasUnitLists))
        Kept.push_back(Each);
    Unit->replaceGlobalVariables(Kept.empty() ? nullptr : MDTuple::get(Input.getContext(), Kept));
    if (!HasUnitLists)
      dropListsButVariables(*Unit);
  }
}

void emptyUnitLists(Module &Input) {
  requireCurrentVersion(Input);
  for (DICompileUnit *Unit : Input.debug_compile_units())
    Unit->replaceGlobalVariables(nullptr), dropListsButVariables(*Unit);
}

void DebugNodes::attribute(Module &Region, ArrayRef<std::string> Taken, uint64_t Input) {
  NamedMDNode *Units = Region.getNamedMetadata("llvm.dbg.cu");
  if (!Units)
    return;
  std::vector<MDNode *> Fresh;
  for (MDNode *Unit : Units->operands())
    if (Inputs.try_emplace(Unit, Input + Fresh.size()).second)
      Fresh.push_back(Unit);
  NodeWalk Walk([&](MDNode *Node) { return Inputs.try_emplace(Node, Input).second; });
  for (MDNode *Unit : Fresh)
    for (Metadata *List : Unit->operands())
      Walk.from(List);
  for (const std::string &Name : Taken)
    if (auto *Object = dyn_cast<GlobalObject>(Region.getNamedValue(Name)))
      Walk.from(*Object);
}

std::vector<uint64_t> DebugNodes::list(Module &Region) {
  std::vector<uint64_t> Hashes;
  NamedMDNode *Units = Region.getNamedMetadata("llvm.dbg.cu");
  if (!Units)
    return Hashes;
  dwarf::markConstants(Region);
  // A later input may have completed a class, so this cannot be done as they come.
  DenseSet<MDNode *> Seen;
  NodeWalk Walk([&](MDNode *Node) {
    if (!Seen.insert(Node).second)
      return false;
    auto *Type = dyn_cast<DICompositeType>(Node);
    if (Type ? Type->getTag() != llvm::dwarf::DW_TAG_array_type : isa<DICompileUnit>(Node)) {
      Region.getOrInsertNamedMetadata(dwarf::Mark)->addOperand(Node);
      auto [Hash, OfInput] = Type ? identityOf(*Type) : Identity{0, true};
      Hashes.push_back(Hash + (OfInput ? Inputs.lookup(Node) : 0));
      if (Type && Identity::read(*Type))
        Type->replaceElements(nullptr);
    }
    return true;
  });
  for (MDNode *Unit : Units->operands())
    Walk.from(Unit);
  for (GlobalObject &Object : Region.global_objects())
    Walk.from(Object);
  return Hashes;
}

} // namespace graphpm
