// Gives a shard of a CGSCC stage the optimized bodies and attributes of what it calls.
#pragma once

#include "passes/walk_stop.h"
#include "support.h"
#include "transfer.h"

#include "llvm/ADT/DenseSet.h"

#include <map>

namespace graphpm {

class Importer {
public:
  explicit Importer(llvm::Module &Shard);

  /// A function of another shard, which this one names and has no body of.
  struct Missing {
    uint64_t Function;
    bool Called, MustBeInlined;
    /// It has its attributes from the cut, where one that came with an import has its final ones.
    /// This is reported only once.
    bool Outdated;
  };
  std::vector<Missing> missing();

  /// A finished shard or one of its excerpts: a number that stands for it, its bitcode, and the
  /// functions whose bodies are wanted of it.
  using Request = std::tuple<unsigned, BytesView, std::vector<uint64_t>>;
  /// Takes attributes from each, and the bodies as copies that are only there to be inlined.
  void import(const std::vector<Request> &Requests);
  /// For a later step on the same functions: comes to own the `Wanted` of the earlier step.
  void takeOver(unsigned Number, BytesView Bitcode, const std::vector<uint64_t> &Wanted,
                bool IsFirstStep);

  /// Readies the shard for passes. They may count the uses of `Private` functions and no others.
  /// A later step has no walk order from the module, and is given one.
  void begin(const std::vector<uint64_t> &Private, const std::vector<uint64_t> &WalkOrder);
  void stopAt(unsigned Before, unsigned Last, int64_t Size) { Stop = {Before, Last, Size}; }

  using Counts = std::map<uint64_t, uint64_t>;
  /// Drops the copies, and numbers what passes have added. Returns the size of each function that
  /// the shard owns, and the profile counts that inlining has taken from the copies.
  std::pair<Counts, Counts> end(unsigned Number);

  using Ids = std::vector<uint64_t>;
  /// After `end`: `At` and `Done` of the `WalkStop`.
  std::pair<Ids, Ids> progress();

  WalkStop Stop;

private:
  struct Source {
    std::unique_ptr<Transfer> From;
    std::vector<Member> Unheard; // Its symbols that this shard does not yet name.
  };

  Transfer &open(unsigned Number, BytesView Bitcode);
  /// Takes the attributes of the functions that a source owns, and the alignments of its variables.
  void hear(unsigned Number, bool OfCallees);

  llvm::Module &Shard;
  Ledger Ours;
  std::map<unsigned, Source> Sources;
  Counts EntryCounts;
  llvm::DenseSet<uint64_t> Outdated;
};

} // namespace graphpm
