// The part of the bridge that reads a link's inputs, merges them, and joins the objects that come
// of them; `_native.pyi` documents it.
#include "link/bindings.h"

#include "join/join.h"
#include "link/bad_debug_info.h"
#include "link/files.h"
#include "link/mapped.h"
#include "link/merge.h"
#include "link/receipts.h"
#include "link/thin.h"
#include "structs.h"

#include "llvm/Object/ObjectFile.h"

namespace nb = nanobind;

namespace graphpm {
namespace {

using NoGil = nb::call_guard<nb::gil_scoped_release>;
using Text = const std::string &;
using Texts = std::vector<std::string>;

template <auto Read> auto reader(BytesView Bitcode) {
  decltype(Read(Bitcode)) Result;
  survive([&] { Result = Read(Bitcode); });
  return Result;
}

auto mergeModules(const std::vector<MergeInput> &Inputs, const MergeSettings &Settings, Text Triple,
                  const OptionList &Options) {
  Turn Ours(llvm::Triple(Triple).getArch(), Options);
  std::vector<std::string> Warnings;
  auto Merged = merge(Inputs, Settings, Warnings);
  Merged->Options = Options;
  return std::pair(std::move(Merged), Warnings);
}

Bytes joined(const std::vector<BytesView> &Objects, const JoinPlan &Plan, const Texts &Dead,
             const std::set<std::string> &Missing, const std::vector<dwarf::Hidden> &Hidden) {
  elf::Object Joined = joinObjects(Objects, Plan, Dead, Hidden);
  for (const elf::Symbol &Each : Joined.Symbols)
    if (Each.Entry.isUndefined() && !Each.Dropped && Missing.count(Each.Name))
      throw Failure("a call to '" + Each.Name + "' is left");
  Bytes Written = Joined.write();
  Joined = {};
  releaseFreeMemory(); // Python's copy of the result is yet to be made.
  return Written;
}

/// The bytes of its executable sections, and of all that `llvm-size` adds up.
std::pair<uint64_t, uint64_t> objectSizes(BytesView Data) {
  auto File = check(llvm::object::ObjectFile::createObjectFile({Data.Data, "the output"}));
  uint64_t Code = 0, Loaded = 0;
  for (const llvm::object::SectionRef &Each : File->sections()) {
    if (Each.isText())
      Code += Each.getSize();
    if (Each.isBerkeleyText() || Each.isBerkeleyData() || Each.isBSS())
      Loaded += Each.getSize();
  }
  return {Code, Loaded};
}

/// Its sections and symbols, as `_native.pyi` has them.
auto readObject(BytesView Data) {
  elf::Object Read = joinObjects({Data}, {}, {}, {});
  for (auto [Index, Each] : llvm::enumerate(Read.Sections))
    Each.Index = Index;
  for (auto [Index, Each] : llvm::enumerate(Read.Symbols))
    Each.Index = Index;
  using Relocations = std::vector<std::tuple<uint64_t, uint32_t, int, int64_t>>;
  std::vector<std::tuple<std::string, uint64_t, uint64_t, std::string, Bytes, Relocations>>
      Sections;
  std::vector<std::tuple<std::string, unsigned, unsigned, int, uint64_t, uint64_t>> Symbols;
  for (elf::Section &Each : Read.Sections) {
    Relocations Own;
    for (auto [Offset, Type, To, Addend] : Each.Relocations)
      Own.emplace_back(Offset, Type, To ? To->Index : -1, Addend);
    Sections.emplace_back(Each.Name, Each.Header.sh_flags, Each.Header.sh_entsize,
                          Each.Group ? Each.Group->Signature->Name : "", Bytes{Each.Data}, Own);
  }
  for (auto &[Entry, Name, Home, Dropped, Index] : Read.Symbols)
    Symbols.emplace_back(Name, Entry.st_info, Entry.st_other, Home ? Home->Index : -1,
                         Entry.st_value, Entry.st_size);
  return std::pair(std::move(Sections), std::move(Symbols));
}

} // namespace

void bindLink(nb::module_ &Py) {
  nb::class_<BitcodeInfo>(Py, "BitcodeInfo")
      .def_ro("triple", &BitcodeInfo::Triple)
      .def_ro("source", &BitcodeInfo::Source)
      .def_ro("modules", &BitcodeInfo::Modules)
      .def_ro("defined", &BitcodeInfo::Defined)
      .def_ro("undefined", &BitcodeInfo::Undefined)
      .def_ro("intrinsics", &BitcodeInfo::Intrinsics)
      .def_ro("local", &BitcodeInfo::Local);
  nb::class_<ModuleFlag>(Py, "ModuleFlag")
      .def_ro("name", &ModuleFlag::Name)
      .def_ro("behavior", &ModuleFlag::Behavior)
      .def_ro("value", &ModuleFlag::Value);
  nb::class_<ObjectFacts>(Py, "ObjectFacts")
      .def_ro("arch", &ObjectFacts::Arch)
      .def_ro("target", &ObjectFacts::Target)
      .def_ro("data_layout", &ObjectFacts::DataLayout)
      .def_ro("flags", &ObjectFacts::Flags, nb::rv_policy::copy)
      .def_ro("module_asm", &ObjectFacts::ModuleAsm)
      .def_ro("inline_asm", &ObjectFacts::InlineAsm)
      .def_ro("sections", &ObjectFacts::Sections)
      .def_ro("placed", &ObjectFacts::Placed)
      .def_ro("aliases", &ObjectFacts::Aliases)
      .def_ro("library_statics", &ObjectFacts::LibraryStatics);
  nb::class_<ArchiveMember>(Py, "ArchiveMember")
      .def_ro("name", &ArchiveMember::Name)
      .def_ro("data", &ArchiveMember::Data);

  Py.def("identify", identify);
  Py.def("bitcode_producer", reader<bitcodeProducer>);
  Py.def("bitcode_triple", reader<bitcodeTriple>, NoGil());
  Py.def("build_id_of", buildIdOf);
  Py.def("bytes_of_code", reader<bytesOfCode>, NoGil());
  Py.def("is_thin_bitcode", reader<isThinBitcode>, NoGil());
  Py.def("inspect_bitcode", reader<inspectBitcode>, NoGil());
  Py.def("convert_thin_bitcode", reader<convertThinBitcode>, NoGil());
  Py.def("is_unified_bitcode", reader<isUnifiedBitcode>, NoGil());
  Py.def("recorded_passes", reader<recordedPasses>, NoGil());
  Py.def("with_receipt", withReceipt, NoGil());
  Py.def("object_architecture", [](BytesView File) {
    auto Object = check(llvm::object::ObjectFile::createObjectFile({File.Data, ""}));
    return Object->makeTriple().getArchName().str();
  });
  Py.def("mark_as_thin", reader<markAsThin>, NoGil());
  Py.def(
      "read_object_facts",
      [](BytesView Bitcode, bool Bodies) {
        ObjectFacts Facts;
        survive([&] { Facts = readObjectFacts(Bitcode, Bodies); });
        return Facts;
      },
      NoGil());
  Py.def(
      "dead_symbols",
      [](const std::vector<MergeInput> &Inputs) {
        std::set<std::string> Dead;
        survive([&] { Dead = deadSymbols(Inputs); });
        return Dead;
      },
      NoGil());
  nb::class_<MappedFile>(Py, "MappedFile")
      .def(nb::init<const std::string &>())
      .def("read", [](MappedFile &Self, uint64_t Offset, size_t Size, uint64_t Hash) {
        auto Data = nb::steal(PyBytes_FromStringAndSize(nullptr, Size));
        if (!Data.is_valid())
          throw nb::python_error();
        auto *Start = reinterpret_cast<uint8_t *>(PyBytes_AS_STRING(Data.ptr()));
        bool IsSame = (nb::gil_scoped_release(), Self.read(Offset, {Start, Size}, Hash));
        return IsSame ? Data : nb::none();
      });
  Py.def("library_names", libraryNames);
  Py.def("without_bad_debug_info", withoutBadDebugInfo, NoGil());
  Py.def("read_archive", readArchive, NoGil());
  Py.def("write_archive", writeArchive, NoGil());
  Py.def("join_objects", joined, NoGil());
  Py.def("read_object", readObject, NoGil());
  Py.def("object_sizes", objectSizes, NoGil());
  Py.def("object_symbols", objectSymbols, nb::arg("object"), nb::arg("defined"), NoGil());
  Py.def("join_bitcode", joinBitcode, NoGil());
  Py.def("merge", mergeModules, NoGil());
}

} // namespace graphpm
