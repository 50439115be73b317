// Scalar evolution, and the dependences that rest on it.
//
// Python gets copies of LLVM's expressions, so that one outlives the edits that end the analysis.
#include "handles.h"

#include "printing.h"
#include "visit.h"

#include "llvm/Analysis/DependenceAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace graphpm {
namespace {

using compat::ExpressionKinds;

class Expressions {
public:
  explicit Expressions(const FunctionRef &F)
      : S(F.S), F(*F), SE(S->result<ScalarEvolutionAnalysis>(*F)),
        Loops(S->result<LoopAnalysis>(*F)) {}

  Loop *loop(nb::handle Header) {
    auto *Block = localTo<BasicBlock>(S, F, Header, "a loop's header");
    require(Loops.isLoopHeader(Block), "that loop is a loop no more");
    return Loops.getLoopFor(Block);
  }

  nb::object copy(const SCEV *Own) {
    if (!Own || isa<SCEVCouldNotCompute>(Own))
      return nb::none();
    if (auto Known = Copies.find(Own); Known != Copies.end())
      return Known->second;
    nb::list Operands, Flags;
    for (const SCEV *Operand : Own->operands())
      Operands.append(copy(Operand));
    if (auto *Many = dyn_cast<SCEVNAryExpr>(Own);
        Many && isa<SCEVAddExpr, SCEVMulExpr, SCEVAddRecExpr>(Own)) {
      if (Many->hasNoUnsignedWrap())
        Flags.append("nuw");
      if (Many->hasNoSignedWrap())
        Flags.append("nsw");
      if (isa<SCEVAddRecExpr>(Own) && Many->hasNoSelfWrap() && !Flags.size())
        Flags.append("nw");
    }
    nb::object Leaf = isa<SCEVConstant>(Own)  ? toPython(cast<SCEVConstant>(Own)->getAPInt(), true)
                      : isa<SCEVUnknown>(Own) ? wrap(S, cast<SCEVUnknown>(Own)->getValue())
                                              : nb::none();
    auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Own);
    nb::object Header = wrap(S, Recurrence ? Recurrence->getLoop()->getHeader() : nullptr);
    return Copies[Own] = Class(ExpressionKinds[Own->getSCEVType()], wrap(S, Own->getType()),
                               nb::tuple(Operands), Leaf, Header, nb::tuple(Flags));
  }

  /// Its flags are left for LLVM to prove again.
  const SCEV *rebuild(nb::handle Given) {
    require(nb::isinstance(Given, Class), "expected an Expression");
    if (!Rebuilt.count(Given.ptr())) {
      const SCEV *Own = build(Given);
      require(!isa<SCEVCouldNotCompute>(Own), "LLVM cannot compute that expression");
      Rebuilt[Given.ptr()] = Own;
    }
    return Rebuilt[Given.ptr()];
  }

  /// An `Expression`, a value, or a number of the type `OfNumber`.
  const SCEV *operand(nb::handle Given, Type *OfNumber = nullptr) {
    if (nb::isinstance(Given, Class))
      return rebuild(Given);
    bool IsNumber = nb::isinstance<nb::int_>(Given);
    if (!IsNumber && !nb::isinstance<ValueRef>(Given))
      throw Misuse(Twine("expected an Expression, a value or an int, not ") +
                   nb::repr(Given).c_str());
    Value *V = usableIn(F, toValue(S, Given, IsNumber ? OfNumber : nullptr));
    if (!SE.isSCEVable(V->getType()))
      throw Misuse(brief(*V) + " is neither an integer nor a pointer");
    return SE.getSCEV(V);
  }

  /// Two operands, of which one may be a number.
  std::pair<const SCEV *, const SCEV *> operands(nb::handle Left, nb::handle Right) {
    bool Swapped = nb::isinstance<nb::int_>(Left);
    const SCEV *Typed = operand(Swapped ? Right : Left);
    const SCEV *Other = operand(Swapped ? Left : Right, SE.getEffectiveSCEVType(Typed->getType()));
    requireOrderedLoops({Typed, Other});
    return Swapped ? std::pair(Other, Typed) : std::pair(Typed, Other);
  }

  SessionPtr S;
  Function &F;
  ScalarEvolution &SE;
  LoopInfo &Loops;

private:
  /// LLVM sorts the recurrences of an expression by dominance.
  void requireOrderedLoops(ArrayRef<const SCEV *> All) {
    SmallPtrSet<BasicBlock *, 4> Headers;
    for (const SCEV *Each : All)
      SCEVExprContains(Each, [&](const SCEV *Part) {
        if (auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Part))
          Headers.insert(Recurrence->getLoop()->getHeader());
        return false;
      });
    auto &Tree = S->result<DominatorTreeAnalysis>(F);
    for (BasicBlock *A : Headers)
      for (BasicBlock *B : Headers)
        require(Tree.dominates(A, B) || Tree.dominates(B, A),
                "the expressions are of loops on different paths, so no place has both");
  }

  const SCEV *build(nb::handle Given) {
    std::string Name = nb::str(nb::object(Given.attr("kind"))).c_str();
    auto Kind = named<SCEVTypes>(Name, ExpressionKinds, "a kind of expression");
    Type *Ty = toType(S, Given.attr("type"));
    compat::SCEVOperands Operands;
    for (nb::handle Each : nb::tuple(Given.attr("operands")))
      Operands.push_back(rebuild(Each));
    auto Insist = [&](bool Holds) { require(Holds, "the operands do not fit '" + Name + "'"); };
    Insist(SE.isSCEVable(Ty));
    if (Kind == scConstant || Kind == scUnknown)
      return SE.getSCEV(usableIn(F, toValue(S, Given.attr("value"), Ty)));
    if (Kind == scVScale)
      return Insist(Ty->isIntegerTy()), SE.getVScale(Ty);
    if (bool OfPointer = StringRef(Name).starts_with("ptrto");
        OfPointer || is_contained({scTruncate, scZeroExtend, scSignExtend}, Kind)) {
      Insist(Operands.size() == 1 && Ty->isIntegerTy() &&
             Operands[0]->getType()->isPointerTy() == OfPointer);
      return OfPointer              ? compat::pointerAsInteger(SE, Kind, Operands[0], Ty)
             : Kind == scSignExtend ? SE.getTruncateOrSignExtend(Operands[0], Ty)
                                    : SE.getTruncateOrZeroExtend(Operands[0], Ty);
    }
    auto IsPointer = [](const SCEV *Each) { return Each->getType()->isPointerTy(); };
    size_t Pointers = count_if(Operands, IsPointer);
    Insist(Operands.size() >= 2 && all_of(Operands, [&](const SCEV *Each) {
             return Each->getType() == Ty || Each->getType() == SE.getEffectiveSCEVType(Ty);
           }));
    switch (Kind) {
    case scAddExpr:
      return Insist(Pointers <= 1), SE.getAddExpr(Operands);
    case scMulExpr:
      return Insist(!Pointers), SE.getMulExpr(Operands);
    case scUDivExpr:
      return Insist(!Pointers && Operands.size() == 2), SE.getUDivExpr(Operands[0], Operands[1]);
    case scAddRecExpr: {
      Loop *L = loop(Given.attr("header"));
      Insist(Pointers == IsPointer(Operands[0]) && all_of(Operands, [&](const SCEV *Each) {
               return SE.isAvailableAtLoopEntry(Each, L);
             }));
      return SE.getAddRecExpr(Operands, L, SCEV::FlagAnyWrap);
    }
    default:
      Insist(!Pointers || Pointers == Operands.size());
      return Kind == scSequentialUMinExpr ? SE.getSequentialMinMaxExpr(Kind, Operands)
                                          : SE.getMinMaxExpr(Kind, Operands);
    }
  }

  nb::object Class = nb::module_::import_("graphpm.python_passes.evolution").attr("Expression");
  DenseMap<const SCEV *, nb::object> Copies;
  DenseMap<PyObject *, const SCEV *> Rebuilt;
};

nb::object expand(const FunctionRef &F, nb::handle Given, nb::handle Place) {
  Expressions All(F);
  auto *At = localTo<Instruction>(F.S, *F, Place, "an instruction");
  require(!isa<PHINode>(At) && !At->isEHPad(), "nothing can be put before a phi or a pad");
  const SCEV *Own = All.rebuild(Given);
  auto &Tree = F.S->result<DominatorTreeAnalysis>(*F);
  bool TooEarly = SCEVExprContains(Own, [&](const SCEV *Part) {
    if (auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Part))
      return !Recurrence->getLoop()->contains(At);
    return isa<SCEVUnknown>(Part) && !Tree.dominates(cast<SCEVUnknown>(Part)->getValue(), At);
  });
  require(!TooEarly && Tree.isReachableFromEntry(At->getParent()),
          "the expression has no value at that instruction");
  SCEVExpander Expander(All.SE, "expanded");
  require(Expander.isSafeToExpand(Own),
          "the expression may divide by zero, or is of a loop with no preheader");
  F.S->edit(*F);
  return wrap(F.S, Expander.expandCodeFor(Own, Own->getType(), At));
}

/// `Name` is "sub", or a kind of expression that has two operands.
nb::object combineExpressions(const FunctionRef &F, Text Name, nb::handle Left, nb::handle Right) {
  Expressions All(F);
  ScalarEvolution &SE = All.SE;
  auto [A, B] = All.operands(Left, Right);
  Type *First = A->getType(), *Second = B->getType();
  unsigned Pointers = First->isPointerTy() + Second->isPointerTy();
  auto Insist = [&](bool Holds, const char *Advice) {
    require(Holds,
            "'" + Name + "' does not work on " + text(*First) + " and " + text(*Second) + Advice);
  };
  Insist(Pointers == 1 ? SE.getEffectiveSCEVType(First) == SE.getEffectiveSCEVType(Second)
                       : First == Second,
         "; cast one of them");
  if (Name == "sub")
    return Insist(First->isPointerTy() || !Pointers, ""), All.copy(SE.getMinusSCEV(A, B));
  switch (auto Kind = named<SCEVTypes>(Name, ExpressionKinds, "a kind of expression")) {
  case scAddExpr:
    return Insist(Pointers < 2, ""), All.copy(SE.getAddExpr(A, B));
  case scMulExpr:
    return Insist(!Pointers, ""), All.copy(SE.getMulExpr(A, B));
  case scUDivExpr:
    return Insist(!Pointers, ""), All.copy(SE.getUDivExpr(A, B));
  default:
    Insist(Pointers != 1 && is_contained({scSMaxExpr, scUMaxExpr, scSMinExpr, scUMinExpr}, Kind),
           "");
    for (nb::handle Each : {Left, Right})
      requireAsWritten(Each, First, Instruction::ICmp, 0, Kind == scSMaxExpr || Kind == scSMinExpr);
    compat::SCEVOperands Both{A, B};
    return All.copy(SE.getMinMaxExpr(Kind, Both));
  }
}

nb::object castExpression(const FunctionRef &F, Text Name, nb::handle Given, nb::handle GivenType) {
  static const char *const Casts[] = {"trunc", "zext", "sext", "ptrtoint"};
  named<unsigned>(Name, Casts, "a cast of an expression");
  Expressions All(F);
  const SCEV *Own = All.operand(Given);
  Type *From = Own->getType(), *To = toType(F.S, GivenType);
  auto Insist = [&](bool Holds) {
    require(Holds, "'" + Name + "' cannot make " + text(*To) + " of " + text(*From));
  };
  Insist(To->isIntegerTy() && From->isPointerTy() == (Name == "ptrtoint"));
  if (Name == "ptrtoint") {
    Own = All.SE.getPtrToIntExpr(Own, To);
    return Insist(!isa<SCEVCouldNotCompute>(Own)), All.copy(Own);
  }
  Insist(From == To ||
         (To->getIntegerBitWidth() < From->getIntegerBitWidth()) == (Name == "trunc"));
  return All.copy(Name == "sext" ? All.SE.getNoopOrSignExtend(Own, To)
                                 : All.SE.getTruncateOrZeroExtend(Own, To));
}

std::optional<bool> compareExpressions(const FunctionRef &F, Text Name, nb::handle Left,
                                       nb::handle Right, nb::handle Place) {
  Expressions All(F);
  CmpInst::Predicate Predicate = toPredicate(Name, /*OfFloats=*/false);
  auto [A, B] = All.operands(Left, Right);
  require(A->getType() == B->getType(), text(*A->getType()) + " cannot be compared with " +
                                            text(*B->getType()) + "; cast one of them");
  for (nb::handle Each : {Left, Right})
    requireAsWritten(Each, A->getType(), Instruction::ICmp, 0, CmpInst::isSigned(Predicate));
  if (Place.is_none())
    return All.SE.evaluatePredicate(Predicate, A, B);
  return All.SE.evaluatePredicateAt(Predicate, A, B,
                                    localTo<Instruction>(F.S, *F, Place, "an instruction"));
}

nb::object atIteration(const FunctionRef &F, nb::handle Given, nb::handle Iteration) {
  Expressions All(F);
  auto [Own, Number] = All.operands(Given, Iteration);
  auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Own);
  require(Recurrence, "only a recurrence has iterations");
  require(Number->getType()->isIntegerTy(), "an iteration is an integer");
  const SCEV *Found = Recurrence->evaluateAtIteration(Number, All.SE);
  require(!isa<SCEVCouldNotCompute>(Found), "LLVM cannot compute that expression");
  return All.copy(Found);
}

nb::object dependence(const FunctionRef &F, nb::handle First, nb::handle Second) {
  Expressions All(F);
  auto *From = localTo<Instruction>(F.S, *F, First, "an instruction"),
       *To = localTo<Instruction>(F.S, *F, Second, "an instruction");
  auto Found = F.S->result<DependenceAnalysis>(*F).depends(From, To);
  if (!Found)
    return nb::none();
  static const char *const Directions[] = {"", "<", "=", "<=", ">", "<>", ">=", "*"};
  nb::list Ways, Distances;
  for (unsigned Level = 1; Level <= Found->getLevels(); ++Level) {
    Ways.append(Directions[Found->getDirection(Level)]);
    Distances.append(All.copy(Found->getDistance(Level)));
  }
  const char *Kind = Found->isFlow()     ? "flow"
                     : Found->isOutput() ? "output"
                     : Found->isAnti()   ? "anti"
                                         : "input";
  return nb::make_tuple(Kind, Found->isConfused(), Found->isLoopIndependent(), nb::tuple(Ways),
                        nb::tuple(Distances));
}

} // namespace

void bindEvolution(nb::module_ &Py) {
  using Code = const FunctionRef &;
  auto Any = [] { return nb::arg().none(); };
  Py.def(
      "evolution",
      [](Code F, nb::handle Given, nb::handle Place) {
        Expressions All(F);
        Value *V = localTo<Value>(F.S, *F, Given, "a value");
        if (!All.SE.isSCEVable(V->getType()))
          return nb::object(nb::none());
        const SCEV *Own = All.SE.getSCEV(V);
        if (!Place.is_none())
          Own = All.SE.getSCEVAtScope(
              Own, All.Loops.getLoopFor(localTo<BasicBlock>(F.S, *F, Place, "a block")));
        return All.copy(Own);
      },
      nb::arg(), Any(), Any());
  Py.def("loop_counts", [](Code F, nb::handle Header) {
    Expressions All(F);
    Loop *L = All.loop(Header);
    const SCEV *Taken = All.SE.getBackedgeTakenCount(L), *Trips = Taken;
    if (!isa<SCEVCouldNotCompute>(Taken)) {
      // One more than the back edges may need one more bit.
      Type *Ty = Taken->getType();
      bool Fits = !All.SE.getUnsignedRangeMax(All.SE.applyLoopGuards(Taken, L)).isMaxValue();
      Trips = All.SE.getTripCountFromExitCount(
          Taken, Fits ? Ty : Type::getIntNTy(Ty->getContext(), 2 * Ty->getIntegerBitWidth()), L);
    }
    return nb::make_tuple(All.copy(Taken), All.copy(Trips), All.SE.getSmallConstantMaxTripCount(L),
                          All.SE.getSmallConstantTripMultiple(L));
  });
  Py.def(
      "is_invariant",
      [](Code F, nb::handle Given, nb::handle Header) {
        Expressions All(F);
        Value *V = localTo<Value>(F.S, *F, Given, "a value");
        Loop *L = All.loop(Header);
        return All.SE.isSCEVable(V->getType()) ? All.SE.isLoopInvariant(All.SE.getSCEV(V), L)
                                               : L->isLoopInvariant(V);
      },
      nb::arg(), Any(), nb::arg());
  Py.def("loop_at",
         [](Code F, nb::handle Header) { return describeLoop(F.S, *Expressions(F).loop(Header)); });
  Py.def("expand", expand, nb::arg(), Any(), Any());
  Py.def("combine_expressions", combineExpressions, nb::arg(), nb::arg(), Any(), Any());
  Py.def("cast_expression", castExpression, nb::arg(), nb::arg(), Any(), Any());
  Py.def("compare_expressions", compareExpressions, nb::arg(), nb::arg(), Any(), Any(), Any());
  Py.def("at_iteration", atIteration, nb::arg(), Any(), Any());
  Py.def("dependence", dependence, nb::arg(), Any(), Any());
  Py.def("operand_text", [](const ValueRef &V) { return Printer::of(*V.S).operand(*V, false); });
}

} // namespace graphpm
