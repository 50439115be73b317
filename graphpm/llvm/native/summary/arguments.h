// Finds the range of an integer parameter from all of its function's calls, as ipsccp does.
//
// ipsccp does that only for a local, and a function that several regions call is local in none of
// them. So each call in a stub notes what the real calls pass, where that is a choice of constants
// and of the caller's own parameters. A region that has the body gets a `range` attribute.
#pragma once

#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/InstrTypes.h"

#include <map>

namespace graphpm {

/// What all of one function's calls to another pass.
class PassedArguments {
public:
  void add(llvm::CallBase &Call);
  /// For a call in a stub. An input's summary thus keeps it.
  void noteOn(llvm::CallBase &Call) const;

  struct Choice {
    llvm::ConstantRange Constants;
    llvm::SmallVector<unsigned, 1> Parameters; // Of the caller.
  };

private:
  std::optional<uint64_t> Shape;    // Of the calls' type.
  std::map<unsigned, Choice> Known; // By the place of the argument.
};

/// A parameter's place, and its values: from the first bound up to the second, perhaps wrapping.
using ParameterRange = std::tuple<unsigned, uint64_t, uint64_t>;

using RangesByName = std::vector<std::pair<std::string, std::vector<ParameterRange>>>;

/// By the function's place among the merged skeletons' symbols. The `Open` ones may get more calls.
std::map<unsigned, std::vector<ParameterRange>> parameterRanges(llvm::Module &Merged,
                                                                const std::vector<unsigned> &Open);

/// For --audit: the functions of the real merged module whose calls may not keep to these.
std::vector<std::string> falseRanges(llvm::Module &Merged, const RangesByName &Claims);

void addRanges(llvm::Function &F, llvm::ArrayRef<ParameterRange> Ranges);

} // namespace graphpm
