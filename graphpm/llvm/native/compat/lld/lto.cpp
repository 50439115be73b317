// Stands between lld and llvm::lto::LTO. The engine gets the configuration, the modules and their
// resolutions, and gives back objects. If it declines, the calls go through to LLVM after all.
#include "engine.h"
#include "link.h"
#include "retry.h"
#include "wrap.h"

#include "lld/Common/ErrorHandler.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <sys/mman.h>

using namespace llvm;

namespace graphpm {
namespace {

using lto::LTO;
using Input = std::unique_ptr<lto::InputFile>;

Message Settings("run");
DenseSet<const lto::InputFile *> ThinModules;
std::vector<std::pair<Input, std::vector<lto::SymbolResolution>>> Inputs;
std::vector<std::string>
    Unavailable;                 // Library functions in bitcode that lld has left in its archives.
std::unique_ptr<Message> Answer; // Null if LLVM's own LTO is to do the work.

/// Every field that lld sets from an option of its own. The rest of `Options` follows from LLVM's
/// options, and lld itself sees to `DiagHandler`, `TimeTraceEnabled` and `AlwaysEmitRegularLTOObj`.
void describe(const lto::Config &Config, LTO::LTOKind Kind) {
  static const char *const Relocations[] = {"static", "pic",  "dynamic-no-pic",
                                            "ropi",   "rwpi", "ropi-rwpi"};
  const TargetOptions &Target = Config.Options;
  StringRef BlockSections = Target.BBSections == BasicBlockSection::All ? "all" : "";
  if (Target.BBSectionsFuncListBuf)
    BlockSections = Target.BBSectionsFuncListBuf->getBufferIdentifier();
  msgpack::MapDocNode Out = Settings.Fields.getMapNode();
  for (auto [Key, Text] : std::initializer_list<std::pair<StringRef, StringRef>>{
           {"cpu", Config.CPU},
           {"relocation", Config.RelocModel ? Relocations[*Config.RelocModel] : ""},
           {"block_sections", BlockSections},
           {"aa_pipeline", Config.AAPipeline},
           {"sample_profile", Config.SampleProfile},
           {"cs_profile", Config.CSIRProfile},
           {"dwo_dir", Config.DwoDir},
           {"remarks_file", Config.RemarksFilename},
           {"remarks_passes", Config.RemarksPasses},
           {"remarks_format", Config.RemarksFormat},
           {"stats_file", Config.StatsFile}})
    Out[Key] = Settings.copied(Text);
  Out["features"] = Settings.list(Config.MAttrs);
  Out["level"] = Config.OptLevel;
  Out["codegen_level"] = unsigned(Config.CGOptLevel);
  Out["assembly"] = Config.CGFileType == CodeGenFileType::AssemblyFile;
  Out["block_address_map"] = bool(Target.BBAddrMap);
  Out["unique_block_sections"] = bool(Target.UniqueBasicBlockSectionNames);
  Out["verify"] = !Config.DisableVerify;
  Out["cs_profile_generate"] = Config.RunCSIRInstr;
  Out["warn_of_profile_mismatch"] = Config.PGOWarnMismatch;
  Out["debug_pass_manager"] = Config.DebugPassManager;
  Out["remarks_with_hotness"] = Config.RemarksWithHotness;
  Out["remarks_threshold"] = Settings.Fields.getNode();
  if (Config.RemarksHotnessThreshold)
    Out["remarks_threshold"] = *Config.RemarksHotnessThreshold;
  Out["whole_program_visibility"] = Config.HasWholeProgramVisibility;
  Out["validate_type_infos"] = Config.ValidateAllVtablesHaveTypeInfos;
  Out["all_have_type_infos"] = Config.AllVtablesHaveTypeInfos;
  Out["unified"] = Kind != LTO::LTOK_Default;
  Out["llvm_options"] = Settings.list(ThisLink.LLVMOptions);
  Out["plugin_options"] = Settings.list(ThisLink.PluginOptions);
  Settings["config"] = Out;
  compileLateMembersAs(Config);
}

bool isThin(MemoryBufferRef Bitcode) {
  auto Parts = expectedToOptional(getBitcodeModuleList(Bitcode));
  return Parts && any_of(*Parts, [](BitcodeModule &Part) {
           auto Info = expectedToOptional(Part.getLTOInfo());
           return Info && Info->IsThinLTO;
         });
}

/// Says where the engine can map the bitcode, or else gives it. See graphpm/lto/mapped.py.
void addBitcode(Message &Module, MemoryBufferRef Bitcode) {
  auto Found = ThisLink.Mapped.upper_bound(Bitcode.getBufferStart());
  if (sys::fs::UniqueID Now; Found == ThisLink.Mapped.end() ||
                             Found->second.File->getBufferStart() > Bitcode.getBufferStart() ||
                             sys::fs::getUniqueID(Found->second.Path, Now) ||
                             Now != Found->second.Identity) {
    Module["bitcode"] = Bitcode;
    return;
  }
  auto &[File, Path, Identity] = Found->second;
  Module["path"] = StringRef(Path);
  Module["offset"] = uint64_t(Bitcode.getBufferStart() - File->getBufferStart());
  Module["size"] = uint64_t(Bitcode.getBufferSize());
  Module["hash"] = xxh3_64bits(Bitcode.getBuffer());
}

void send(const lto::InputFile &File, ArrayRef<lto::SymbolResolution> Resolutions) {
  Message Module("module");
  Module["name"] = File.getName();
  addBitcode(Module, File.getFileBuffer());
  Module["thin"] = ThinModules.contains(&File);
  msgpack::ArrayDocNode Symbols = Module.Fields.getArrayNode();
  for (auto [Symbol, Verdict] : zip(File.symbols(), Resolutions)) {
    std::string Letters;
    Letters.append(Verdict.Prevailing, 'p').append(Verdict.FinalDefinitionInLinkageUnit, 'l');
    Letters.append(Verdict.VisibleToRegularObj, 'x').append(Verdict.LinkerRedefined, 'r');
    Letters.append(Verdict.ExportDynamic, 'd');
    Symbols.push_back(Module.list({Symbol.getName().str(), Letters}));
  }
  Module["symbols"] = Symbols;
  engine::send(Module);
}

/// The functions that bitcode alone refers to, and that no file is known to define.
std::vector<std::string> missingFunctions() {
  DenseSet<StringRef> Missing;
  for (auto &[File, Resolutions] : Inputs)
    for (auto [Symbol, Verdict] : zip(File->symbols(), Resolutions))
      if (Symbol.isUndefined() && Symbol.isExecutable() && !Symbol.isWeak() &&
          !Verdict.FinalDefinitionInLinkageUnit && !Verdict.VisibleToRegularObj &&
          !Verdict.LinkerRedefined)
        Missing.insert(Symbol.getName());
  for (MemoryBufferRef Library : ThisLink.SharedLibraries)
    if (auto File = expectedToOptional(object::ObjectFile::createELFObjectFile(Library)))
      for (auto Symbol : cast<object::ELFObjectFileBase>(**File).getDynamicSymbolIterators())
        if (!(expectedToOptional(Symbol.getFlags()).value_or(0) & object::SymbolRef::SF_Undefined))
          Missing.erase(expectedToOptional(Symbol.getName()).value_or(""));
  return {Missing.begin(), Missing.end()};
}

std::unique_ptr<Message> askEngine() {
  introduce();
  for (auto &[File, Resolutions] : Inputs)
    send(*File, Resolutions);
  sort(ThisLink.WithoutIR);
  Settings["without_ir"] = Settings.list(ThisLink.WithoutIR);
  sort(Unavailable);
  Settings["config"].getMap()["unavailable_functions"] = Settings.list(Unavailable);
  Settings["missing"] = Settings.list(missingFunctions());
  msgpack::ArrayDocNode Scripts = Settings.Fields.getArrayNode();
  for (StringRef Text : ThisLink.Scripts)
    Scripts.push_back(Settings.Fields.getNode(MemoryBufferRef(Text, "")));
  Settings["scripts"] = Scripts;
  Settings["failed_with"] = retry::earlierErrors();
  engine::send(Settings);
  // It will be a long wait, and lld hardly reads its inputs again.
  for (auto &[File, Path, Identity] : make_second_range(ThisLink.Mapped))
    madvise(const_cast<char *>(File->getBufferStart()), File->getBufferSize(), MADV_DONTNEED);
  auto Reply = engine::receive();
  retry::answered((*Reply)["provisional"].getBool());
  if ((*Reply)["last"].getBool())
    engine::letGo();
  if (StringRef Note = (*Reply)["note"].getString(); !Note.empty())
    errs() << "graphpm: note: " << Note << "\n";
  ThisLink.NoteIfLinked = (*Reply)["note_if_linked"].getString();
  for (msgpack::DocNode &Warning : (*Reply)["warnings"].getArray())
    lld::warn(Warning.getString());
  return (*Reply)["objects"].isArray() ? std::move(Reply) : nullptr;
}

/// LLVM's reader says little more than "Invalid record" of bitcode from a later release. The engine
/// has the same words for such bitcode as does open.
Error explained(MemoryBufferRef Bitcode, Error Problem) {
  std::string Producer = expectedToOptional(getBitcodeProducerString(Bitcode)).value_or("");
  StringRef Version = Producer;
  unsigned Major;
  if (!Version.consume_front("LLVM") || Version.consumeInteger(10, Major) ||
      Major <= LLVM_VERSION_MAJOR)
    return Problem;
  consumeError(std::move(Problem));
  std::string Text =
      "written by " + Producer + ", which is newer than graphpm's LLVM " LLVM_VERSION_STRING;
  if (is_contained({SUPPORTED_LLVMS}, int(Major)))
    Text += formatv("; install graphpm-*+llvm{0}-*.whl, which `make wheel LLVM={0}` builds", Major);
  return createStringError(Text);
}

} // namespace

WRAP(OPEN_BITCODE, Expected<Input>, openBitcode, MemoryBufferRef Bitcode) {
  engine::start();
  // LLVM's reader trusts its input, and lld would crash without naming the file.
  CrashRecoveryContext::Enable();
  std::optional<Expected<Input>> File;
  bool Thin = false; // Asked now, while the engine is still starting.
  auto Open = [&] { File = real_openBitcode(Bitcode), Thin = isThin(Bitcode); };
  if (!CrashRecoveryContext().RunSafely(Open))
    File.emplace(createStringError("truncated or corrupt bitcode: LLVM crashed on it"));
  if (!*File)
    return explained(Bitcode, File->takeError());
  if (Thin)
    ThinModules.insert((*File)->get());
  return std::move(*File);
}

WRAP(LTO_CREATE, void, create, LTO *Self, lto::Config Config, lto::ThinBackend Backend,
     unsigned Partitions, LTO::LTOKind Kind) {
  describe(Config, Kind);
  real_create(Self, std::move(Config), std::move(Backend), Partitions, Kind);
}

WRAP(DTLTO_CREATE, void, createDistributed, LTO *Self, lto::Config Config, lto::ThinBackend Backend,
     unsigned Partitions, LTO::LTOKind Kind) {
  describe(Config, Kind);
  real_createDistributed(Self, std::move(Config), std::move(Backend), Partitions, Kind);
}

WRAP(LTO_ADD, Error, add, LTO *, Input File, ArrayRef<lto::SymbolResolution> Resolutions) {
  Inputs.emplace_back(std::move(File), Resolutions);
  return Error::success();
}

static Error giveObjects(const AddStreamFn &AddStream) {
  ThisLink.Compiled = true;
  for (auto [Task, Object] : enumerate((*Answer)["objects"].getArray())) {
    auto Stream = AddStream(Task, Object.getArray()[0].getString());
    if (!Stream)
      return Stream.takeError();
    *(*Stream)->OS << Object.getArray()[1].getBinary().getBuffer();
    if (Error Problem = (*Stream)->commit())
      return Problem;
  }
  Answer.reset(); // lld has its own copies now.
  return Error::success();
}

#if LLVM_VERSION_MAJOR >= 23
/// `LTO::run` is virtual, so --wrap cannot catch it. For that one call, lld's object has the vtable
/// of this class.
struct Answered : LTO {
  Answered() : LTO(lto::Config()) {}
  static void swapVtables(LTO *Theirs) {
    static auto *Ours = new Answered;
    std::swap(*reinterpret_cast<void **>(Theirs), *reinterpret_cast<void **>(Ours));
  }
  Error run(AddStreamFn AddStream, FileCache) override {
    swapVtables(this);
    return giveObjects(AddStream);
  }
};
static void interceptRun(LTO *Self) { Answered::swapVtables(Self); }

WRAP(LTO_LIBRARY, void, setLibraryFunctions, LTO *Self, ArrayRef<StringRef> Names) {
  Unavailable.assign(Names.begin(), Names.end());
  real_setLibraryFunctions(Self, Names);
}
#else
static void interceptRun(LTO *) {}
WRAP(LTO_RUN, Error, run, LTO *Self, AddStreamFn AddStream, FileCache Cache) {
  return Answer ? giveObjects(AddStream) : real_run(Self, std::move(AddStream), std::move(Cache));
}
#endif

/// lld wants the number of objects before it asks for them, so the work is done here.
WRAP(LTO_COUNT, unsigned, count, LTO *Self) {
  if (engine::isRunning() && (Answer = askEngine())) {
    interceptRun(Self);
    return std::max<unsigned>(1, (*Answer)["objects"].getArray().size());
  }
  for (auto &[File, Resolutions] : Inputs)
    lld::checkError(real_add(Self, std::move(File), Resolutions));
  return real_count(Self);
}

} // namespace graphpm
