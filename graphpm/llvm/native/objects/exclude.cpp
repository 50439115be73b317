// Dead sections are emptied and marked SHF_EXCLUDE, not removed. The linker then treats the unwind
// tables and the debug info that mention them as it does those of a discarded comdat.
#include "objects/join.h"

namespace graphpm::elf {

void exclude(Object &In, ArrayRef<Section *> Dead, const DenseMap<Section *, uint32_t> &Droppable) {
  DenseMap<uint32_t, SmallVector<Section *, 2>> OfSymbol; // Such as code and its jump tables.
  for (auto [Each, Owner] : Droppable)
    OfSymbol[Owner].push_back(Each);
  auto Reached = [&](std::vector<Section *> Pending) {
    DenseSet<Section *> Seen(Pending.begin(), Pending.end());
    auto Visit = [&](Section *Each) {
      if (auto Owner = Droppable.find(Each); Owner != Droppable.end())
        for (Section *Mate : OfSymbol[Owner->second])
          if (Seen.insert(Mate).second)
            Pending.push_back(Mate);
    };
    while (!Pending.empty()) {
      Section *Each = Pending.back();
      Pending.pop_back();
      Visit(Each);
      for (const Relocation &Use : Each->Relocations)
        Visit(Use.To ? Use.To->Home : nullptr);
    }
    return Seen;
  };

  DenseSet<Section *> Doubtful = Reached(Dead);
  std::vector<Section *> Roots;
  for (Section &Each : In.Sections)
    if (!Doubtful.contains(&Each) && Each.Name != ".eh_frame" && !Each.Linked &&
        ((Each.Header.sh_flags & SHF_ALLOC) || !StringRef(Each.Name).starts_with(".debug_")) &&
        Each.Header.sh_type != SHT_LLVM_CALL_GRAPH_PROFILE)
      Roots.push_back(&Each);
  for (Symbol &Each : In.Symbols)
    if (Each.Home && !Each.isLocal())
      Roots.push_back(Each.Home);
  DenseSet<Section *> Live = Reached(std::move(Roots));
  // Their symbols go too, as do those that only they refer to, which a library would import.
  DenseSet<Section *> Gone;
  DenseSet<Symbol *> Unwanted;
  for (Section &Each : In.Sections)
    if (Section *Own = Each.Linked ? Each.Linked : &Each;
        Doubtful.contains(Own) && !Live.contains(Own)) {
      Gone.insert(&Each);
      Each.Header.sh_flags |= SHF_EXCLUDE;
      Each.Header.sh_size = 0, Each.Data.clear();
      for (const Relocation &Use : std::exchange(Each.Relocations, {}))
        if (Use.To && Use.To->Entry.isUndefined() && !Use.To->Home)
          Unwanted.insert(Use.To);
    }
  for (Symbol &Each : In.Symbols)
    if (Gone.contains(Each.Home) && &Each != Each.Home->Start)
      Each.Entry.st_size = 0, Unwanted.insert(&Each);
  for (Section &Each : In.Sections)
    Unwanted.erase(Each.Signature);
  for (Section &Each : In.Sections)
    for (const Relocation &Use : Each.Relocations)
      Unwanted.erase(Use.To);
  for (Symbol *Each : Unwanted)
    Each->Dropped = true;
  erase_if(In.Significant, [&](Symbol *Each) { return Unwanted.contains(Each); });
}

} // namespace graphpm::elf
