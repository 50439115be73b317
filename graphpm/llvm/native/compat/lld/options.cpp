// lld parses its own command line. The engine is shown the result, and never the words.
#include "engine.h"
#include "link.h"
#include "wrap.h"

#include "llvm/Option/OptTable.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/StringSaver.h"

using namespace llvm;

namespace graphpm {
namespace {

const opt::OptTable *Table = nullptr;

StringRef nameOf(const opt::Option &Option) {
  return Option.getUnaliasedOption().getName().rtrim('=');
}

msgpack::DocNode describe(const CachePruningPolicy &Policy, Message &In) {
  msgpack::MapDocNode Limits = In.Fields.getMapNode();
  Limits["bytes"] = uint64_t(Policy.MaxSizeBytes);
  Limits["percent"] = Policy.MaxSizePercentageOfAvailableSpace;
  Limits["files"] = uint64_t(Policy.MaxSizeFiles);
  Limits["seconds"] = uint64_t(Policy.Expiration.count());
  return Limits;
}

std::vector<std::string> sendOptions() {
  Message Options("options");
  msgpack::ArrayDocNode All = Options.Fields.getArrayNode();
  for (const opt::Arg *Argument : *ThisLink.Arguments) {
    if (Argument->getOption().getKind() == opt::Option::InputClass)
      continue;
    StringRef Name = nameOf(Argument->getOption());
    std::string Value = Argument->getNumValues() ? Argument->getValue() : "";
    All.push_back(Options.list({Name.str(), Value, Argument->getAsString(*ThisLink.Arguments)}));
    if (Name == "thinlto-cache-policy")
      if (auto Policy = expectedToOptional(parseCachePruningPolicy(Value)))
        Options["cache_policy"] = describe(*Policy, Options);
  }
  Options["options"] = All;
  engine::send(Options);

  std::vector<std::string> Kept;
  auto Answer = engine::receive();
  for (msgpack::DocNode &Name : (*Answer)["keep"].getArray())
    Kept.push_back(Name.getString().str());
  return Kept;
}

} // namespace

Link ThisLink;

bool asksForPasses() {
  auto Mentions = [](StringRef Variable) {
    BumpPtrAllocator Storage;
    StringSaver Saver(Storage);
    SmallVector<const char *> Words;
    cl::TokenizeGNUCommandLine(Variable, Saver, Words);
    return any_of(Words, [](StringRef Word) {
      return Regex("^--?(load-pass-plugin|passes|pre-link-passes|graph|p$|p=)").match(Word);
    });
  };
  auto Loads = [](const opt::Arg *Given) {
    return nameOf(Given->getOption()) == "load-pass-plugin";
  };
  return Mentions(getenv("GRAPHPM_FLAGS")) || Mentions(getenv("_GRAPHPM_CC_FLAGS")) ||
         (ThisLink.Arguments && any_of(*ThisLink.Arguments, Loads));
}

const std::vector<std::string> &introduce() {
  static std::vector<std::string> Kept = sendOptions();
  return Kept;
}

WRAP(PARSE_ARGUMENTS, opt::InputArgList, parseArguments, const opt::OptTable *Parser, void *Context,
     ArrayRef<const char *> Words) {
  Table = Parser;
  ThisLink.Context = Context;
  return real_parseArguments(Parser, Context, Words);
}

using Strings = SmallVector<StringRef, 0>;

/// lld asks for --undefined-glob after it has read its inputs, and before it settles what stays.
/// So that is where to add the runtime which a Python pass will call.
WRAP(GET_STRINGS, Strings, getStrings, opt::InputArgList &Arguments, int Id) {
  ThisLink.Arguments = &Arguments;
  Strings Values = real_getStrings(Arguments, Id);
  if (nameOf(Table->getOption(Id)) != "undefined-glob")
    return Values;
  if (asksForPasses())
    engine::start();
  if (engine::isRunning())
    append_range(Values, introduce());
  return Values;
}

/// A C++ plugin's options exist only once it is loaded, and the engine is what loads it.
WRAP(PARSE_LLVM_OPTION, bool, parseLLVMOption, int Count, const char *const *Words,
     StringRef Overview, raw_ostream *Errors, vfs::FileSystem *Files, const char *Variable,
     bool TwoDashes) {
  StringRef Word = Words[Count - 1];
  ThisLink.LLVMOptions.push_back(Word.str());
  bool Known = cl::getRegisteredOptions().count(Word.ltrim('-').split('=').first);
  if (Known || !(engine::request() || asksForPasses()))
    return real_parseLLVMOption(Count, Words, Overview, Errors, Files, Variable, TwoDashes);
  ThisLink.PluginOptions.push_back(Word.str());
  return true;
}

} // namespace graphpm
