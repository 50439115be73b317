// One pipeline, built by LLVM, with the analysis managers that outlive each slice of it.
#pragma once

#include "compat/editing.h"
#include "extension_points.h"
#include "python_passes.h"
#include "turn.h"

#include <optional>

namespace llvm {
class TargetMachine;
}

namespace graphpm {

struct PipelineSpec {
  std::vector<std::string> Texts; // Parsed one by one, and run in turn.
  Extensions Extended;
  std::vector<PythonPass> Python;
  std::vector<std::string> Plugins;
  /// The two full-LTO points fire where LLVM has them, "around" all the texts, or "never".
  std::string LinkTime;
  Arrangement Edited;
  /// The optional passes that are on, if they are not to follow from the level as in `opt`.
  std::optional<std::vector<std::string>> Tuning;
  /// "sample", "use", "cs-generate", "cs-use" or nothing, and the file.
  std::pair<std::string, std::string> Profile;
  /// Options that `opt` has and libLLVM has not, such as -aa-pipeline. See opt_options.h.
  OptionList OptOptions;
};

class Optimizer {
public:
  /// A shard is told what GlobalsAA knows, since that computed from part of a module would be
  /// wrong.
  Optimizer(const PipelineSpec &Pipeline, std::shared_ptr<llvm::TargetMachine> TM,
            bool ForShard = false);
  ~Optimizer();

  const std::vector<PassNode> &passes() const { return Tree->Nodes; }

  /// `OfWalk` is null, except for a shard of a CGSCC stage.
  std::vector<PassRecord> run(llvm::Module &M, const std::vector<Slice> &Slices,
                              const FunctionSet *Only, std::pair<unsigned, unsigned> Range,
                              WalkStop *OfWalk, const Cancellation *Cancel, Watch *Asked);

  /// Runs `require<...>` and `invalidate<...>` entries that are no part of the pipeline.
  void runText(llvm::Module &M, const std::string &Text);

  /// Drops every result that points into function bodies.
  void forgetBodies(llvm::Module &M);

  GlobalsFacts globalsFacts(llvm::Module &M);

  PythonPasses &python();
  unsigned currentPass() const;

private:
  struct State;
  std::unique_ptr<State> S;
  std::unique_ptr<PassTree> Tree;
};

/// What `opt -print-passes` prints.
std::string passRegistry();

} // namespace graphpm
