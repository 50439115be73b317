// How a symbol is linked, placed and called.
//
// A shard gives other shards' symbols whatever visibility and the like it needs, so most of this
// can be read only at module scope.
#include "handles.h"
#include "parts/context.h"

using namespace llvm;

namespace graphpm {
namespace {

// In the order of GlobalValue::LinkageTypes.
constexpr const char *Linkages[] = {"external",  "available_externally",
                                    "linkonce",  "linkonce_odr",
                                    "weak",      "weak_odr",
                                    "appending", "internal",
                                    "private",   "extern_weak",
                                    "common"};

// These too are in the order of LLVM's enumerations.
constexpr const char *Visibilities[] = {"default", "hidden", "protected"};
constexpr const char *Addresses[] = {"", "local_unnamed_addr", "unnamed_addr"};
constexpr const char *Models[] = {"", "generaldynamic", "localdynamic", "initialexec", "localexec"};
constexpr const char *Selections[] = {"any", "exactmatch", "largest", "nodeduplicate", "samesize"};

using Symbol = const GlobalRef &;

GlobalValue &toRead(Symbol G) {
  G.S->readSymbol(*G, "how a symbol is linked");
  return *G;
}

GlobalValue &toEdit(Symbol G) {
  GlobalValue &Global = *G;
  G.S->editSymbol(Global, "change how a symbol is linked");
  return Global;
}

GlobalObject &objectOf(GlobalValue &Global) {
  require(isa<Function, GlobalVariable>(Global), "only a function or a variable has that");
  return cast<GlobalObject>(Global);
}

Comdat &comdatOf(GlobalValue &Global) {
  require(Global.hasComdat(), "'" + Global.getName() + "' is in no comdat");
  return *Global.getComdat();
}

/// A property whose values have the names in a table.
template <size_t N, typename Getter, typename Setter>
void bindChoice(const char *Name, const char *const (&Names)[N], Getter Get, Setter Set) {
  classOf<GlobalRef>().def_prop_rw(
      Name, [&Names, Get](Symbol G) { return Names[unsigned(Get(toRead(G)))]; },
      [&Names, Name, Set](Symbol G, Text Given) {
        using Enum = std::invoke_result_t<Getter, GlobalValue &>;
        Enum New = named<Enum>(Given, Names, ("a " + std::string(Name)).c_str());
        Set(toEdit(G), New);
      });
}

} // namespace

GlobalValue::LinkageTypes toLinkage(Text Name) {
  return named<GlobalValue::LinkageTypes>(Name, Linkages, "a linkage");
}

void requireFree(Module &M, Text Name) {
  require(!StringRef(Name).contains('\0'), "a name cannot hold a NUL");
  require(!M.getNamedValue(Name), "the module already has a '" + Name + "'");
}

void requireNotLLVMs(StringRef Name) {
  require(!Name.starts_with("llvm."), "names that start with 'llvm.' are LLVM's own");
}

void bindSymbols() {
  using Global = GlobalValue &;
  bindChoice(
      "visibility", Visibilities, [](Global G) { return G.getVisibility(); },
      [](Global G, auto New) {
        require(!G.hasLocalLinkage() || !New, "a local symbol has no visibility");
        G.setVisibility(New);
      });
  bindChoice(
      "unnamed_addr", Addresses, [](Global G) { return G.getUnnamedAddr(); },
      [](Global G, auto New) { G.setUnnamedAddr(New); });
  bindChoice(
      "tls_model", Models, [](Global G) { return G.getThreadLocalMode(); },
      [](Global G, auto New) {
        require(!New || isa<GlobalVariable, GlobalAlias>(G), "only a variable can be thread-local");
        G.setThreadLocalMode(New);
      });
  bindChoice(
      "comdat_selection", Selections, [](Global G) { return comdatOf(G).getSelectionKind(); },
      [](Global G, auto New) { comdatOf(G).setSelectionKind(New); });

  classOf<GlobalRef>()
      .def_prop_rw(
          "linkage", [](Symbol G) { return Linkages[G.S->linkage(*G)]; },
          [](Symbol G, Text Name) {
            GlobalValue &Own = *G;
            auto Linkage = toLinkage(Name);
            G.S->editModule("change a linkage");
            if (Own.hasLocalLinkage() != GlobalValue::isLocalLinkage(Linkage))
              compat::forgetGUID(Own);
            Own.setLinkage(Linkage);
          })
      .def_prop_rw(
          "section",
          [](Symbol G) {
            bool HasOne = isa<GlobalObject>(*G) && G->getSection() != FrozenSection;
            return HasOne ? G->getSection().str() : "";
          },
          [](Symbol G, Text Name) {
            require(isa<GlobalObject>(*G), "an alias has no section of its own");
            G.S->editSymbol(*G, "change a section");
            cast<GlobalObject>(*G).setSection(Name);
          })
      .def_prop_rw(
          "is_dso_local", [](Symbol G) { return toRead(G).isDSOLocal(); },
          [](Symbol G, bool On) { toEdit(G).setDSOLocal(On || G->isImplicitDSOLocal()); })
      .def_prop_rw(
          "alignment",
          [](Symbol G) -> std::optional<uint64_t> {
            GlobalObject &Own = objectOf(toRead(G));
            MaybeAlign Bytes = isa<Function>(Own) ? cast<Function>(Own).getAlign()
                                                  : cast<GlobalVariable>(Own).getAlign();
            return Bytes ? std::optional(Bytes->value()) : std::nullopt;
          },
          [](Symbol G, std::optional<uint64_t> Bytes) {
            MaybeAlign New = Bytes ? toAlignment(*Bytes) : MaybeAlign();
            GlobalObject &Own = objectOf(toEdit(G));
            isa<Function>(Own) ? cast<Function>(Own).setAlignment(New)
                               : cast<GlobalVariable>(Own).setAlignment(New);
          },
          nb::for_setter(nb::arg().none()))
      .def_prop_rw(
          "comdat",
          [](Symbol G) {
            return toRead(G).hasComdat() ? std::optional(G->getComdat()->getName().str())
                                         : std::nullopt;
          },
          [](Symbol G, std::optional<std::string> Name) {
            GlobalObject &Own = objectOf(*G);
            require(Name != "", "a comdat needs a name; None is no comdat");
            G.S->editModule("change a comdat");
            Own.setComdat(Name ? G.S->M.getOrInsertComdat(*Name) : nullptr);
          },
          nb::for_setter(nb::arg().none()));

  using Code = const FunctionRef &;
  classOf<FunctionRef>()
      .def_prop_rw(
          "calling_convention", [](Code F) { return conventionName(F->getCallingConv()); },
          [](Code F, Text Name) {
            Function &Own = *F;
            CallingConv::ID New = toConvention(Name);
            F.S->editModule("change a calling convention");
            Own.setCallingConv(New);
          })
      .def_prop_rw(
          "personality",
          [](Code F) {
            F.S->read(*F);
            return wrap(F.S, F->hasPersonalityFn() ? F->getPersonalityFn() : nullptr);
          },
          [](Code F, nb::handle Given) {
            Constant *New = Given.is_none() ? nullptr : toConstant(F.S, Given, nullptr);
            require(!New || isa<GlobalValue>(New), "a personality is a function");
            F.S->edit(*F);
            F->setPersonalityFn(New);
          },
          nb::for_setter(nb::arg().none()));
}

} // namespace graphpm
