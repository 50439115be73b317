// From IR back to the source: the fields of debug nodes, debug records, and inlined-at chains.
#include "handles.h"

#include "printing.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"

#include <nanobind/stl/tuple.h>

using namespace llvm;

namespace graphpm {
namespace {

/// A shard has only its own part of a compile unit's lists.
constexpr StringLiteral UnitLists[] = {"enums", "retainedTypes", "globals", "imports", "macros"};

/// With no `Field`, all of the node is to be read.
void readContent(const MetadataRef &Self, StringRef Field = "") {
  Session &S = *Self.Holder.S;
  if (isa<DICompileUnit>(Self.get()) && (Field.empty() || is_contained(UnitLists, Field)))
    S.readModule("a compile unit's lists");
  bool ListsMembers = isa<DICompositeType>(Self.get()) && (Field.empty() || Field == "elements");
  if (ListsMembers && !S.Now.HasDebugTypes)
    S.readModule("the members of a debug type");
  if (ListsMembers && S.Part && !S.Part->HasDebugTypes)
    S.Part->lacks("the members of a debug type");
}

/// Such as `DIFile(filename: "a.c")`. Only LLVM's printer knows the fields of every kind of node.
std::string description(const MetadataRef &Self) {
  MDNode &Node = Self.get();
  if (isa<MDTuple>(Node))
    return "tuple()";
  std::string Printed = Printer::of(*Self.Holder.S).raw(Node, /*AsOperand=*/false);
  StringRef Body = isa<DIExpression>(Node) ? Printed : StringRef(Printed).split(" = ").second;
  return Body.split('!').second.str();
}

nb::object fieldValue(const MetadataRef &Self, StringRef Given) {
  if (Given.consume_front("\"") || Given.consume_front("!\"")) {
    std::string Plain;
    for (Given = Given.drop_back(); !Given.empty(); Given = Given.drop_front())
      if (Given.consume_front("\\") && Given[0] != '\\')
        Plain += hexFromNibbles(Given[0], Given[1]), Given = Given.drop_front();
      else
        Plain += Given[0];
    return nb::cast(Plain);
  }
  if (Given == "null")
    return nb::none();
  if (Given == "true" || Given == "false")
    return nb::bool_(Given == "true");
  if (all_of(Given.drop_front(Given.starts_with("-")), isDigit))
    return nb::int_(nb::cast(Given.str()));
  for (Metadata *Operand : Self.get().operands())
    if (Operand && !isa<MDString>(Operand) &&
        Printer::of(*Self.Holder.S).raw(*Operand, /*AsOperand=*/true) == Given)
      return wrap(Self.Holder.S, Operand);
  return nb::cast(Given.str());
}

/// All of them, or just the one that is `Wanted`.
nb::dict fieldsOf(const MetadataRef &Self, StringRef Wanted = "") {
  readContent(Self, Wanted);
  std::string Printed = description(Self);
  StringRef Rest = StringRef(Printed).split('(').second.drop_back();
  nb::dict Fields;
  while (!Rest.empty() && !isa<DIExpression>(Self.get())) {
    size_t End = 0;
    bool Quoted = false;
    for (int Depth = 0; End != Rest.size() && (Quoted || Depth || Rest[End] != ','); ++End) {
      Quoted ^= Rest[End] == '"';
      Depth +=
          Quoted ? 0 : StringRef("({[").contains(Rest[End]) - StringRef(")}]").contains(Rest[End]);
    }
    auto [Name, Given] = Rest.take_front(End).split(": ");
    if (Wanted.empty() || Name == Wanted)
      Fields[nb::cast(Name.str())] = fieldValue(Self, Given);
    Rest = Rest.substr(End + 2);
  }
  return Fields;
}

nb::list nodeOperands(const MetadataRef &Self) {
  readContent(Self);
  nb::list All;
  for (Metadata *Operand : Self.get().operands())
    All.append(wrap(Self.Holder.S, Operand));
  return All;
}

nb::list framesOf(const InstructionRef &I) {
  nb::list All;
  for (DILocation *At = I->getDebugLoc(); At; At = At->getInlinedAt())
    All.append(recordClass("Frame")(At->getScope()->getSubprogram()->getName().str(),
                                    location(At->getFilename(), At->getLine(), At->getColumn()),
                                    wrap(I.S, At->getScope())));
  return All;
}

nb::list recordsOf(const InstructionRef &I) {
  nb::list All;
  nb::handle Class = recordClass("DebugRecord");
  for (DbgRecord &Record : I->getDbgRecordRange()) {
    nb::object At = wrap(I.S, Record.getDebugLoc().get());
    if (auto *Own = dyn_cast<DbgVariableRecord>(&Record))
      All.append(Class(Own->isDbgValue()     ? "value"
                       : Own->isDbgAssign()  ? "assign"
                       : Own->isDbgDeclare() ? "declare"
                                             : "declare_value",
                       wrap(I.S, Own->getVariable()), nb::tuple(wrapAll(I.S, Own->location_ops())),
                       wrap(I.S, Own->getExpression()), At));
    else
      All.append(Class("label", wrap(I.S, cast<DbgLabelRecord>(Record).getLabel()), nb::tuple(),
                       nb::none(), At));
  }
  return All;
}

nb::list sourceVariables(const ValueRef &Self) {
  SmallSetVector<MDNode *, 2> All;
  if (auto *Variable = dyn_cast<GlobalVariable>(&*Self)) {
    Self.S->readModule("another symbol's metadata");
    SmallVector<DIGlobalVariableExpression *> Descriptions;
    Variable->getDebugInfo(Descriptions);
    for (DIGlobalVariableExpression *Each : Descriptions)
      All.insert(Each->getVariable());
  } else if (homeOf(*Self)) {
    SmallVector<DbgVariableRecord *> Records;
    findDbgUsers(&*Self, Records);
    // The order of a node's uses depends on how the module got here.
    auto Key = [](DbgVariableRecord *Each) {
      return std::pair(Each->getVariable()->getLine(), Each->getVariable()->getName());
    };
    stable_sort(Records, [&](auto *A, auto *B) { return Key(A) < Key(B); });
    for (DbgVariableRecord *Each : Records)
      All.insert(Each->getVariable());
  }
  return wrapAll(Self.S, All);
}

/// Takes the fields of a `DebugRecord`, so that one can be copied with another value.
void addRecord(
    const InstructionRef &I,
    std::tuple<std::string, nb::object, std::vector<nb::object>, nb::object, nb::object> Given) {
  auto &[Kind, Subject, Values, Expression, Place] = Given;
  Function &F = *I->getFunction();
  require(!isa<PHINode>(*I), "a debug record cannot stand before a phi");
  require(is_contained({"value", "declare", "label"}, Kind),
          "only a value, a declare or a label can be added");
  auto *At = dyn_cast<DILocation>(toNode(I.S, Place));
  require(At && At->getInlinedAtScope()->getSubprogram() == F.getSubprogram(),
          "a debug record needs a location in its function");
  DbgRecord *Made;
  if (Kind == "label") {
    auto *Label = dyn_cast<DILabel>(toNode(I.S, Subject));
    require(Label, "expected a DILabel");
    I.S->edit(F);
    Made = new DbgLabelRecord(Label, DebugLoc(At));
  } else {
    auto *Variable = dyn_cast<DILocalVariable>(toNode(I.S, Subject));
    auto *How = Expression.is_none() ? DIExpression::get(F.getContext(), {})
                                     : dyn_cast<DIExpression>(toNode(I.S, Expression));
    require(Variable && How, "expected a DILocalVariable and a DIExpression");
    SmallVector<ValueAsMetadata *> Wrapped;
    for (nb::handle Each : Values) {
      Value *V = usableIn(F, toValue(I.S, Each, nullptr));
      require(isa<Constant, Instruction, Argument>(V) && V->getType()->isSized(),
              "that cannot be a variable's value");
      Wrapped.push_back(ValueAsMetadata::get(V));
    }
    bool Listed =
        any_of(How->expr_ops(), [](auto Op) { return Op.getOp() == llvm::dwarf::DW_OP_LLVM_arg; });
    require(Wrapped.size() == (Listed ? How->getNumLocationOperands() : 1),
            "the expression takes another number of values");
    Metadata *Where =
        Listed ? static_cast<Metadata *>(DIArgList::get(F.getContext(), Wrapped)) : Wrapped[0];
    I.S->edit(F);
    using Of = DbgVariableRecord::LocationType;
    Made =
        new DbgVariableRecord(Where, Variable, How, At, Kind == "value" ? Of::Value : Of::Declare);
  }
  I->getParent()->insertDbgRecordBefore(Made, I->getIterator());
}

} // namespace

void bindDebugInfo() {
  using Node = const MetadataRef &;
  classOf<MetadataRef>()
      .def_prop_ro("operands", nodeOperands)
      .def_prop_ro("kind", [](Node N) { return StringRef(description(N)).split('(').first.str(); })
      .def_prop_ro("fields", [](Node N) { return fieldsOf(N); })
      .def("__getitem__",
           [](Node N, Text Name) { return fieldsOf(N, Name).attr("__getitem__")(Name); })
      .def("__contains__", [](Node N, Text Name) { return fieldsOf(N, Name).contains(Name); })
      .def("get", [](Node N, Text Name) { return fieldsOf(N, Name).attr("get")(Name); }, "name"_a);
  classOf<ValueRef>().def_prop_ro("source_variables", sourceVariables);
  classOf<InstructionRef>()
      .def_prop_ro("frames", framesOf)
      .def_prop_ro("debug_records", recordsOf)
      .def("add_debug_record", addRecord, "record"_a);
}

} // namespace graphpm
