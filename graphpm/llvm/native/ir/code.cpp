// Arguments, blocks and instructions.
#include "utilities.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace graphpm {
namespace {

using Self = const InstructionRef &;

void edit(Self I, bool ControlFlow = false) {
  ControlFlow ? I.S->editControlFlow(*I->getFunction()) : I.S->edit(*I->getFunction());
}

struct Operands {
  Use &at(Py_ssize_t Index) const {
    Py_ssize_t Count = Owner->getNumOperands();
    if (Index < -Count || Index >= Count)
      throw nb::index_error("no such operand");
    return Owner->getOperandUse(compat::operandPlace(*Owner, Index < 0 ? Index + Count : Index));
  }

  nb::list list() const {
    Instruction &I = *Owner;
    nb::list All;
    for (unsigned Index = 0; Index != I.getNumOperands(); ++Index)
      All.append(wrap(Owner.S, I.getOperand(compat::operandPlace(I, Index))));
    return All;
  }

  void set(Py_ssize_t Index, nb::handle Given) const {
    Use &Operand = at(Index);
    Type *Ty = Operand->getType();
    Value *New = usableIn(*Owner->getFunction(), toValue(Owner.S, Given, Ty));
    auto *Compare = dyn_cast<ICmpInst>(&*Owner);
    requireAsWritten(Given, Ty, Owner->getOpcode(), Operand.getOperandNo(),
                     Compare && Compare->isSigned());
    require(!Ty->isMetadataTy() && !Ty->isTokenTy(), "metadata and tokens cannot be replaced");
    require(!isa<InlineAsm>(New) && !isa<InlineAsm>(Operand), "for other assembly, use redirect");
    if (!Ty->isLabelTy() && !canReplaceOperandWithVariable(&*Owner, Operand.getOperandNo()))
      require(New->getValueID() == Operand->getValueID(),
              "this operand must stay of the same kind as " + brief(*Operand));
    edit(Owner, Ty->isLabelTy());
    if (New != Operand)
      forgetOperand(Operand);
    Operand.set(New);
  }

  InstructionRef Owner;
};

void erase(Self I) {
  for (User *U : I->users())
    if (U != &*I)
      throw Misuse(brief(*I) + " is still in use: call replace_all_uses_with first");
  edit(I, I->isTerminator());
  I->dropAllReferences();
  I->eraseFromParent();
}

void moveBefore(Self I, Self Place) {
  toValue(I.S, nb::find(Place), nullptr);
  usableIn(*I->getFunction(), &*Place);
  require(!I->isTerminator(), "a terminator cannot be moved");
  edit(I);
  if (&*I != &*Place)
    I->moveBefore(Place->getIterator());
}

nb::object accessedType(Self I) {
  if (auto *Slot = dyn_cast<AllocaInst>(&*I))
    return wrap(I.S, Slot->getAllocatedType());
  if (auto *Address = dyn_cast<GetElementPtrInst>(&*I))
    return wrap(I.S, Address->getSourceElementType());
  return wrap(I.S, isa<CallBase>(*I) ? nullptr : I->getAccessType());
}

void bindInstruction(nb::module_ &Py) {
  refusingPickle(nb::class_<Operands>(Py, "Operands"))
      .def("__len__", [](Operands &All) { return All.Owner->getNumOperands(); })
      .def("__getitem__",
           [](Operands &All, nb::handle Index) -> nb::object {
             if (Py_ssize_t At; nb::try_cast(Index, At))
               return wrap(All.Owner.S, All.at(At).get());
             require(nb::isinstance<nb::slice>(Index), "operands are looked up by position");
             return All.list().attr("__getitem__")(Index);
           })
      .def("__setitem__", &Operands::set, "index"_a, "value"_a.none())
      .def("__iter__", [](Operands &All) { return nb::iter(All.list()); })
      .def("__repr__", [](nb::handle All) { return nb::repr(nb::list(All)); });

  nb::class_<InstructionRef, ValueRef>(Py, "Instruction")
      .def_prop_ro("opcode", [](Self I) { return I->getOpcodeName(); })
      .def_prop_ro("operands", [](Self I) { return Operands{InstructionRef(I.S, &*I)}; })
      .def_prop_ro("block", [](Self I) { return wrap(I.S, I->getParent()); })
      .def_prop_ro("function", [](Self I) { return wrap(I.S, I->getFunction()); })
      .def_prop_ro("next", [](Self I) { return wrap(I.S, I->getNextNode()); })
      .def_prop_ro("previous", [](Self I) { return wrap(I.S, I->getPrevNode()); })
      .def_prop_ro("is_terminator", [](Self I) { return I->isTerminator(); })
      .def_prop_ro("is_call", [](Self I) { return isa<CallBase>(*I); })
      .def_prop_ro("may_read_memory", [](Self I) { return I->mayReadFromMemory(); })
      .def_prop_ro("may_write_memory", [](Self I) { return I->mayWriteToMemory(); })
      .def_prop_ro("has_side_effects", [](Self I) { return I->mayHaveSideEffects(); })
      .def_prop_ro("accessed_type", accessedType)
      .def_prop_ro("metadata", [](Self I) { return metadataOf(I); })
      .def_prop_ro("location",
                   [](Self I) {
                     DILocation *At = I->getDebugLoc();
                     return At ? location(At->getFilename(), At->getLine(), At->getColumn())
                               : nb::none();
                   })
      .def_prop_ro("callee",
                   [](Self I) {
                     auto *Call = dyn_cast<CallBase>(&*I);
                     return wrap(I.S,
                                 Call ? dyn_cast<Function>(
                                            Call->getCalledOperand()->stripPointerCastsAndAliases())
                                      : nullptr);
                   })
      .def_prop_ro("arguments",
                   [](Self I) { return wrapAll(I.S, having<CallBase>(I, "arguments").args()); })
      .def_prop_ro(
          "attributes",
          [](Self I) { return having<CallBase>(I, "attributes"), attributesOf(I, std::nullopt); })
      .def_prop_ro(
          "successors",
          [](Self I) { return I->isTerminator() ? wrapAll(I.S, successors(&*I)) : nb::list(); })
      .def_prop_ro("incoming",
                   [](Self I) {
                     auto &Phi = having<PHINode>(I, "incoming values");
                     nb::list All;
                     for (auto [Value, Block] : zip(Phi.operand_values(), Phi.blocks()))
                       All.append(nb::make_tuple(wrap(I.S, Value), wrap(I.S, Block)));
                     return All;
                   })
      .def(
          "add_incoming",
          [](Self I, nb::handle Given, nb::handle From) {
            auto &Phi = having<PHINode>(I, "incoming values");
            Function &F = *I->getFunction();
            Value *New = usableIn(F, toValue(I.S, Given, Phi.getType()));
            Value *Block = usableIn(F, toValue(I.S, From, Type::getLabelTy(F.getContext())));
            edit(I);
            Phi.addIncoming(New, cast<BasicBlock>(Block));
          },
          "value"_a.none(), "block"_a)
      .def(
          "remove_incoming",
          [](Self I, nb::handle From) {
            auto &Phi = having<PHINode>(I, "incoming values");
            Value *Block = toValue(I.S, From, Type::getLabelTy(I->getContext()));
            require(is_contained(Phi.blocks(), Block), "the phi has no value for that block");
            edit(I);
            Phi.removeIncomingValueIf([&](unsigned N) { return Phi.getIncomingBlock(N) == Block; },
                                      false);
          },
          "block"_a)
      .def(
          "comes_before",
          [](Self I, Self Other) {
            require(I->getParent() == Other->getParent(), "they are in different blocks");
            return I->comesBefore(&*Other);
          },
          "other"_a)
      .def("move_before", moveBefore, "other"_a)
      .def("erase", erase);
}

void eraseBlock(const BlockRef &Block) {
  require(!isAddressUsed(*Block), "the block's address is still in use");
  require(all_of(predecessors(&*Block), [&](BasicBlock *From) { return From == &*Block; }),
          "the block still has predecessors");
  Function &F = *Block->getParent();
  require(F.size() > 1, "it is the function's last block; use delete_body");
  // A phi's own operand for this block goes with it, so that is no use.
  for (Instruction &I : *Block)
    for (Use &U : I.uses()) {
      auto *Phi = dyn_cast<PHINode>(U.getUser());
      if ((Phi ? Phi->getIncomingBlock(U) : cast<Instruction>(U.getUser())->getParent()) != &*Block)
        throw Misuse(brief(I) + " is still used outside the block");
    }
  Block.S->editControlFlow(F);
  for (BasicBlock &Other : F)
    for (Instruction &I : Other)
      if (auto *Phi = dyn_cast<PHINode>(&I))
        Phi->removeIncomingValueIf([&](unsigned N) { return Phi->getIncomingBlock(N) == &*Block; },
                                   false);
  Block->dropAllReferences();
  Block->eraseFromParent();
}

nb::object split(const BlockRef &Block, Self At, Text Name) {
  require(At->getParent() == &*Block, "the instruction is in another block");
  require(compat::terminatorOf(*Block), "a block needs its terminator before it is split");
  require(!isa<PHINode>(*At) && !At->isEHPad(),
          "a block cannot be split at a phi or a landing pad");
  Block.S->editControlFlow(*Block->getParent());
  return wrap(Block.S, Block->splitBasicBlock(At->getIterator(), Name));
}

} // namespace

void bindCode(nb::module_ &Py) {
  using Given = const ArgumentRef &;
  nb::class_<ArgumentRef, ValueRef>(Py, "Argument")
      .def_prop_ro("index", [](Given A) { return A->getArgNo(); })
      .def_prop_ro("function", [](Given A) { return wrap(A.S, A->getParent()); })
      .def_prop_ro("attributes", [](Given A) {
        return attributesOf(ValueRef(A.S, A->getParent()),
                            AttributeList::FirstArgIndex + A->getArgNo());
      });

  using Block = const BlockRef &;
  nb::class_<BlockRef, ValueRef>(Py, "Block")
      .def_prop_ro("function", [](Block B) { return wrap(B.S, B->getParent()); })
      .def_prop_ro("instructions", [](Block B) { return wrapAll(B.S, *B); })
      .def_prop_ro("terminator", [](Block B) { return wrap(B.S, compat::terminatorOf(*B)); })
      .def_prop_ro("successors",
                   [](Block B) {
                     return compat::terminatorOf(*B) ? wrapAll(B.S, successors(&*B)) : nb::list();
                   })
      .def_prop_ro("predecessors", [](Block B) { return wrapAll(B.S, predecessors(&*B)); })
      .def("split", split, "at"_a, "name"_a = "")
      .def("erase", eraseBlock);
  bindInstruction(Py);
}

} // namespace graphpm
