// A module's symbols as plain data, from which Python decides how to split it.
#pragma once

#include "flags.h" // Generated from graphpm/summary/flags.py.

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace llvm {
class DICompileUnit;
class GlobalObject;
class GlobalValue;
class Module;
class TargetLibraryInfoImpl;
class Value;
} // namespace llvm

namespace graphpm {

/// The lists run in parallel, and a symbol is known by its place in them.
struct SymbolTable {
  std::vector<std::string> Names;
  std::vector<unsigned> Flags;
  std::vector<unsigned> Sizes;              // Instructions, or elements of the initializer.
  std::vector<uint64_t> Digests;            // Of a variable that holds plain data; else zero.
  std::vector<std::vector<unsigned>> Refs;  // What the body or the initializer names.
  std::vector<std::vector<unsigned>> Calls; // The definitions among them that are called.
  std::map<unsigned, uint64_t> EntryCounts; // From a profile.
  /// Symbols that must share an object file, by the reason: "comdat", "section" and so on.
  std::map<std::string, std::vector<std::vector<unsigned>>> Ties;
  std::map<std::string, std::vector<unsigned>> Sections; // The definitions that ask for each.
  std::vector<std::vector<unsigned>> Units; // The symbols that each compile unit describes.
  std::vector<unsigned> FunctionStatics;    // The variables that it describes inside a function.
  std::vector<std::string> AsmTexts;        // Each distinct piece of inline assembly.
  std::map<unsigned, std::vector<unsigned>> InlineAsm;   // By function, its places in that list.
  std::map<unsigned, std::vector<unsigned>> AsmOperands; // By piece, the symbols given to it.
  std::string ModuleAsm;                                 // See assembly.h.
  std::string Arch;
};

SymbolTable summarize(llvm::Module &M);

/// The symbol that a constant address is based on, or else the value itself.
llvm::Value *withoutOffset(llvm::Value *Address);

/// Whether it has the name of a library function that passes know and may add calls to, and is
/// anything but a fitting declaration of that function.
bool takesLibraryName(const llvm::GlobalValue &Global, const llvm::TargetLibraryInfoImpl &Library);

/// Whether the code generator may add a call to a function of this name, on some target.
bool isRuntimeName(llvm::StringRef Name);

/// By an attribute or a pragma.
bool hasNamedSection(const llvm::GlobalObject &Object);

/// Stops counting as soon as it knows, so it is quick on a large module.
bool hasFewerThan(llvm::Module &M, size_t Instructions);

llvm::MapVector<const llvm::DICompileUnit *, std::vector<llvm::GlobalObject *>>
membersOfUnits(llvm::Module &M);

/// The functions that are in use and must not be: those with a dontcall attribute, and the
/// `Missing`.
std::vector<std::string> forbiddenCalls(llvm::Module &M, const std::vector<std::string> &Missing);

/// The facts about a whole module that are cheap enough to ask for before every stage.
struct Outline {
  std::string Identifier;
  std::string Triple;
  unsigned Functions = 0;
  bool PositionIndependent = false;
  bool HasValueNames = true; // Its context does not discard them.
  bool DebugInfo = false;
  bool PlainDwarf = true; // 32-bit DWARF 4 or 5, in full units that ask for no index of names.
  std::vector<std::string> Intrinsics; // Those that are used.
  std::vector<std::string> NamedMetadata;
  std::vector<std::string> ModuleFlags;
  std::vector<std::string> FunctionAttributes; // Of definitions; "gc" for a collector.
};

Outline outline(llvm::Module &M);

} // namespace graphpm
