// Moves function bodies from one module to another in the same context: from a shard back to its
// parent, or to a shard that calls them. Whatever else the bodies name is found in the ledgers, or
// else comes along.
#pragma once

#include "ledger.h"

#include "llvm/Transforms/Utils/ValueMapper.h"

namespace graphpm {

/// A twin of `Original` in `M`, with no operands yet.
llvm::GlobalValue *declareTwin(llvm::GlobalValue &Original, llvm::Type *Ty, llvm::StringRef Name,
                               llvm::Module &M);

/// A plain function or variable declaration that can stand for `Like` in `M`, as yet with no name.
llvm::GlobalValue *declareLike(llvm::GlobalValue &Like, llvm::Module &M);

using Attachments = llvm::SmallVector<std::pair<unsigned, llvm::MDNode *>>;
/// The metadata that a twin has even where it is not emitted. `!absolute_symbol`, for one, says
/// that the address may be null.
Attachments attachmentsOfContext(const llvm::GlobalObject &Original);

/// Code that relies on a raised alignment takes that along.
void mergeAlignment(llvm::GlobalValue &From, llvm::GlobalValue &To);

class Transfer final : llvm::ValueMaterializer, llvm::ValueMapTypeRemapper {
public:
  /// `Ours` is the ledger of `Target`, and grows with it.
  Transfer(llvm::Module &Target, Ledger &Ours, llvm::Module &Source);
  Transfer(llvm::Module &Target, Ledger &Ours, std::unique_ptr<llvm::Module> Source);

  /// The target's counterpart of a symbol of the source, made if need be.
  llvm::GlobalValue *map(llvm::GlobalValue &Global);
  void copyAttributes(llvm::Function &From, llvm::Function &To);
  /// Call before moving bodies, and again if another transfer has added to the ledger since.
  void learnNodes();
  void moveBody(llvm::Function &From, llvm::Function &To);
  /// Gives new symbols their operands, and enters new metadata in the ledger.
  void finish();
  /// For a target that has nothing but what was transferred: empties it, for another transfer.
  void emptyTarget();

  llvm::Module &Source;
  Ledger Theirs;

private:
  std::unique_ptr<llvm::Module> OwnSource; // It outlives the mapper, which points into it.

  llvm::Value *materialize(llvm::Value *V) override;
  llvm::Type *remapType(llvm::Type *Ty) override;
  llvm::AttributeList remapTypes(llvm::AttributeList List);
  const Member *entryOf(const llvm::GlobalValue &OfTarget) const;
  /// Whether what a pass has declared in the source is the target's symbol of that name. It is not
  /// if that is a string or a table that another pass has added.
  bool isMeantBy(llvm::GlobalValue &Declared, llvm::Type *Ty, llvm::GlobalValue &Namesake) const;
  /// For a symbol that comes to a module in which a pass has used its name. If the pass has only
  /// declared it, they are one symbol. Otherwise the pass's own is renamed.
  void claimName(llvm::GlobalValue &Twin, llvm::GlobalValue &Namesake);

  llvm::Module &Target;
  Ledger &Ours;
  llvm::DenseMap<const llvm::GlobalValue *, uint64_t> Ids;
  llvm::DenseMap<llvm::Type *, llvm::Type *> Types;
  std::vector<std::pair<llvm::GlobalValue *, llvm::GlobalValue *>> Unfilled;
  llvm::ValueToValueMapTy Values;
  llvm::ValueMapper Mapper;
};

} // namespace graphpm
