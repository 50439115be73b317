// Shows a part of a link by regions to Python as the merged module would be.
//
// An input knows other files' symbols only by its own declarations. A region has other names and
// linkage for locals. A Python pass must see neither, so for as long as it runs, each symbol has
// the name and the linkage that the merge gives it, and one that is defined elsewhere has a
// stand-in. `restore` undoes that, and leaves the pass's edits.
#pragma once

#include "module.h"
#include "parts/view.h"
#include "session.h"

namespace graphpm {

/// `Shown` in graphpm/plan/parts/shown.py explains each field.
struct ShownPlan {
  std::string Part;
  Renames Names, Aliases;
  std::vector<std::string> Private, Dead, Adopted;
};

/// `Edits` in graphpm/summary/edits.py explains each field.
struct PartEdits {
  std::map<std::string, std::string> Marks, Attributes;
  std::vector<std::string> OtherArguments;
  std::map<std::string, uint64_t> Declared;
};

class AsMerged {
public:
  /// Of a region, or with its `View`, of an input.
  AsMerged(IRModule &Owner, llvm::Module &M, const ShownPlan &Plan, std::optional<BytesView> View);

  /// The definitions that this part is to visit: functions by their places in the module.
  std::set<uint64_t> functions() const;
  std::vector<std::string> variables() const;
  /// What Python has asked for, and only the merged module has.
  std::string unanswered() const { return Handles->Part->Unanswered; }

  PartEdits restore();

private:
  struct Saved {
    std::string Name;
    llvm::GlobalValue::LinkageTypes Linkage;
    llvm::GlobalValue::VisibilityTypes Visibility;
    bool IsDSOLocal, WasDeclaration;
    llvm::AttributeList Attributes;
  };

  void showRegion(const ShownPlan &Plan);
  void showInput(const ShownPlan &Plan, BytesView View);
  llvm::GlobalValue *takeTwin(llvm::GlobalValue &Twin, llvm::GlobalValue *Own);
  void show(llvm::GlobalValue &Global, const RegionSymbol &Symbol, llvm::StringRef Name);
  void applyNames();
  void showAliases(const ShownPlan &Plan);
  void report(llvm::Function &F, PartEdits &Edits);
  void removeTwins();

  llvm::Module &M;
  std::shared_ptr<Session> Handles;
  bool IsInput;
  llvm::MapVector<llvm::GlobalValue *, Saved> Before;
  llvm::MapVector<llvm::GlobalValue *, std::string> NewNames;
  /// In an input: each symbol from the view, with the input's own that it stands in for, if any.
  llvm::MapVector<llvm::GlobalValue *, llvm::GlobalValue *> Twins;
  llvm::DenseSet<const llvm::GlobalValue *> Visited;
  std::vector<std::pair<llvm::GlobalAlias *, llvm::Constant *>> Placeholders;
};

/// For each name, a hash of what a declaration must agree with: a function's or a variable's type,
/// and whether it is constant or thread-local.
std::map<std::string, uint64_t> kindsOfSymbols(llvm::Module &M);

/// Passes on what Python passes have done in other regions. `Edits` has this region's names.
void takeEdits(llvm::Module &Region, const PartEdits &Edits);

/// Notes the plain data of a region's imported constants, for passes that follow their deletion.
void keepImportedData(llvm::Module &Region);

} // namespace graphpm
