#include "summary/arguments.h"

#include "summary/inference.h"
#include "summary/program.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral Passed = "graphpm.passed"; // An attribute, whose value is `spelled`.

using Choice = PassedArguments::Choice;

/// Adds the values that `V` may have. Returns false if they are not known.
bool addValues(Value *V, Choice &To, unsigned Depth = 0) {
  auto Each = [&](Value *Next) { return Depth < 3 && addValues(Next, To, Depth + 1); };
  if (auto *Select = dyn_cast<SelectInst>(V))
    return Each(Select->getTrueValue()) && Each(Select->getFalseValue());
  if (auto *Phi = dyn_cast<PHINode>(V))
    return all_of(Phi->incoming_values(), Each);
  if (auto *Number = dyn_cast<ConstantInt>(V))
    To.Constants = To.Constants.unionWith(Number->getValue());
  else if (auto *Own = dyn_cast<Argument>(V); Own && !is_contained(To.Parameters, Own->getArgNo()))
    To.Parameters.push_back(Own->getArgNo());
  return isa<ConstantInt, Argument>(V) && !To.Constants.isFullSet();
}

/// Zero for anything but an integer that fits 64 bits.
unsigned widthOf(Value &V) {
  auto *Integer = dyn_cast<IntegerType>(V.getType());
  return Integer && Integer->getBitWidth() <= 64 ? Integer->getBitWidth() : 0;
}

ConstantRange between(unsigned Width, uint64_t Lower, uint64_t Upper) {
  return {APInt(Width, Lower), APInt(Width, Upper)};
}

/// What a stub's call has noted of each argument, if it fits the callee.
std::map<unsigned, Choice> notedOn(CallBase &Call, Function &Callee) {
  std::map<unsigned, Choice> Known;
  std::vector<uint64_t> All = parsed(Call.getAttributes().getFnAttr(Passed).getValueAsString());
  if (All.empty() || All[0] != shapeOf(*Callee.getFunctionType()))
    return Known;
  for (ArrayRef Rest = ArrayRef(All).drop_front(); !Rest.empty();
       Rest = Rest.drop_front(5 + Rest[4]))
    if (Rest[0] < Callee.arg_size() && widthOf(*Callee.getArg(Rest[0])) == Rest[1])
      Known.emplace(Rest[0], Choice{between(Rest[1], Rest[2], Rest[3]),
                                    {Rest.begin() + 5, Rest.begin() + 5 + Rest[4]}});
  return Known;
}

} // namespace

void PassedArguments::add(CallBase &Call) {
  uint64_t Own = shapeOf(*Call.getFunctionType());
  // A failed assertion gains nothing, and its __LINE__ would change the skeleton at every edit.
  if (!Shape && !Call.doesNotReturn())
    for (auto [Place, Operand] : enumerate(Call.args()))
      if (unsigned Width = widthOf(*Operand))
        Known.emplace(Place, Choice{ConstantRange::getEmpty(Width), {}});
  bool Fits = Shape.value_or(Own) == Own;
  Shape = Own;
  for (auto &[Place, Values] : make_early_inc_range(Known))
    if (Value *Given = Fits && Place < Call.arg_size() ? Call.getArgOperand(Place) : nullptr;
        !Given || widthOf(*Given) != Values.Constants.getBitWidth() || !addValues(Given, Values))
      Known.erase(unsigned(Place));
}

void PassedArguments::noteOn(CallBase &Call) const {
  if (Known.empty())
    return;
  std::vector<uint64_t> All{*Shape};
  for (auto &[Place, Values] : Known) {
    const ConstantRange &Own = Values.Constants;
    All.insert(All.end(), {Place, Own.getBitWidth(), Own.getLower().getZExtValue(),
                           Own.getUpper().getZExtValue(), Values.Parameters.size()});
    append_range(All, Values.Parameters);
  }
  Call.addFnAttr(Attribute::get(Call.getContext(), Passed, spelled(All)));
}

std::map<unsigned, std::vector<ParameterRange>> parameterRanges(Module &Merged,
                                                                const std::vector<unsigned> &Open) {
  DenseSet<unsigned> IsOpen(from_range, Open);
  MapVector<Argument *, ConstantRange> Ranges; // Any other parameter may have any value.
  MapVector<Argument *, SmallVector<Argument *, 2>> PassedOn;
  for (auto [Index, F] : enumerate(Merged)) {
    if (!F.hasLocalLinkage() || IsOpen.contains(Index) || F.hasFnAttribute(Attribute::Naked) ||
        F.isPresplitCoroutine() || !all_of(F.uses(), isCall))
      continue;
    std::vector<std::pair<Function *, std::map<unsigned, Choice>>> Calls;
    for (User *Each : F.users())
      if (auto &Call = cast<CallBase>(*Each);
          Calls.emplace_back(Call.getFunction(), notedOn(Call, F)).second.empty())
        break;
    for (Argument &Own : F.args()) {
      unsigned Place = Own.getArgNo();
      if (Calls.empty() || !all_of(Calls, [&](auto &Call) { return Call.second.count(Place); }))
        continue;
      ConstantRange Values = ConstantRange::getEmpty(widthOf(Own));
      for (auto &[Caller, Known] : Calls) {
        Values = Values.unionWith(Known.at(Place).Constants);
        for (unsigned From : Known.at(Place).Parameters)
          PassedOn[Caller->getArg(From)].push_back(&Own);
      }
      Ranges.insert({&Own, Values});
    }
  }

  std::vector<Argument *> Pending(PassedOn.keys().begin(), PassedOn.keys().end());
  while (!Pending.empty()) {
    Argument *From = Pending.back();
    Pending.pop_back();
    auto Known = Ranges.find(From);
    for (Argument *To : PassedOn.lookup(From)) {
      ConstantRange &Values = Ranges.find(To)->second;
      ConstantRange Wider = Known == Ranges.end() ? ConstantRange::getFull(Values.getBitWidth())
                                                  : Values.unionWith(Known->second);
      if (std::exchange(Values, Wider) != Wider)
        Pending.push_back(To);
    }
  }

  std::map<unsigned, std::vector<ParameterRange>> Found;
  for (auto [Index, F] : enumerate(Merged))
    for (Argument &Own : F.args())
      if (auto Known = Ranges.find(&Own);
          Known != Ranges.end() && !Known->second.isFullSet() && !Known->second.isEmptySet())
        Found[Index].emplace_back(Own.getArgNo(), Known->second.getLower().getZExtValue(),
                                  Known->second.getUpper().getZExtValue());
  return Found;
}

/// What a call passes on of its caller's parameters is judged by those parameters' attributes.
static bool callsKeepTo(Function &F, ArrayRef<ParameterRange> Ranges) {
  auto Keeps = [&](Use &Each, const ParameterRange &Claim) {
    auto [Place, Lower, Upper] = Claim;
    auto *Call = dyn_cast<CallBase>(Each.getUser());
    if (!isCall(Each) || Call->getFunctionType() != F.getFunctionType())
      return false;
    ConstantRange Claimed = between(widthOf(*F.getArg(Place)), Lower, Upper);
    Choice Values{ConstantRange::getEmpty(Claimed.getBitWidth()), {}};
    return addValues(Call->getArgOperand(Place), Values) && Claimed.contains(Values.Constants) &&
           all_of(Values.Parameters, [&](unsigned From) {
             auto Own = Call->getFunction()->getArg(From)->getRange();
             return Own && Claimed.contains(*Own);
           });
  };
  return F.hasLocalLinkage() && all_of(F.uses(), [&](Use &Each) {
           return all_of(Ranges, [&](auto &Claim) { return Keeps(Each, Claim); });
         });
}

std::vector<std::string> falseRanges(Module &Merged, const RangesByName &Claims) {
  std::vector<std::pair<Function *, AttributeList>> Given;
  for (auto &[Name, Ranges] : Claims)
    if (Function *F = Merged.getFunction(Name))
      Given.emplace_back(F, F->getAttributes()), addRanges(*F, Ranges);
  std::vector<std::string> False;
  for (auto &[Name, Ranges] : Claims)
    if (Function *F = Merged.getFunction(Name);
        F && (F->removeDeadConstantUsers(), !callsKeepTo(*F, Ranges)))
      False.push_back(Name);
  for (auto [F, Attributes] : Given)
    F->setAttributes(Attributes);
  return False;
}

void addRanges(Function &F, ArrayRef<ParameterRange> Ranges) {
  for (auto [Place, Lower, Upper] : Ranges) {
    Argument &Own = *F.getArg(Place);
    ConstantRange Values = between(widthOf(Own), Lower, Upper);
    if (auto Given = Own.getRange())
      Values = Values.intersectWith(*Given);
    if (!Values.isEmptySet())
      F.addParamAttr(Place, Attribute::get(F.getContext(), Attribute::Range, Values));
  }
}

} // namespace graphpm
