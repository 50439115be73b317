// The module and its symbols.
#include "handles.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace graphpm {
namespace {

Function &body(const FunctionRef &F) {
  if (!F.S->isDeclaration(*F))
    F.S->read(*F);
  return *F;
}

void deleteBody(const FunctionRef &F) {
  Function &Target = *F;
  F.S->editModule("delete a function's body");
  F.S->editControlFlow(Target);
  Target.deleteBody();
  Target.setComdat(nullptr);
}

void eraseGlobal(const GlobalRef &Self) {
  GlobalValue &Global = *Self;
  Self.S->editModule("erase a symbol");
  Global.removeDeadConstantUsers();
  for (User *U : Global.users())
    require(U == &Global || homeOf(*U) == &Global,
            "'" + Global.getName() + "' is still in use: call replace_all_uses_with first");
  if (auto *F = dyn_cast<Function>(&Global))
    Self.S->forget(*F), F->dropAllReferences();
  Global.eraseFromParent();
}

void requireContents(const GlobalRef &G, const char *What) {
  if (auto &Part = G.S->Part; Part && Part->Withheld.contains(&*G))
    Part->lacks(Twine("the ") + What + " of '" + G->getName() + "'");
}

/// In a part of a link, a local that only this part knows is told from others by the part.
nb::object symbolOf(const GlobalRef &G) {
  static nb::handle Class = recordClass("Symbol");
  auto &Part = G.S->Part;
  bool IsOwn = Part && G->hasLocalLinkage() && !Part->ProgramWide.contains(&*G);
  return Class(G->getName().str(), IsOwn ? Part->Name : "");
}

nb::object initializer(const VariableRef &V) {
  if (V->isConstant() || V.S->Now.Reach.IsMap)
    requireContents(V, "initializer");
  // This much a shard is sure to have.
  bool PlainData =
      V->isConstant() && V->hasDefinitiveInitializer() && isa<ConstantData>(V->getInitializer());
  if (!PlainData && !V.S->isDeclaration(*V) && !V.S->Now.Reach.IsMap)
    V.S->readSymbol(*V, "any initializer but a constant's plain data");
  return wrap(V.S, V->hasInitializer() ? V->getInitializer() : nullptr);
}

FunctionType *toSignature(const ModuleRef &M, nb::handle Given) {
  Type *Ty = toType(M.S, Given);
  require(Ty->isFunctionTy(), text(*Ty) + " is not a function type, such as 'void (i32, ptr)'");
  return cast<FunctionType>(Ty);
}

nb::object declare(const ModuleRef &M, Text Name, nb::handle Given, Text Attributes) {
  FunctionType *Signature = toSignature(M, Given);
  AttributeSet Parsed = parseAttributes(M->getContext(), Attributes, Bearer::Function);
  if (GlobalValue *Known = M->getNamedValue(Name)) {
    require(isa<Function>(Known) && Known->getValueType() == Signature,
            "the module has a '" + Name + "' of type " + text(*Known->getValueType()));
    return wrap(M.S, Known);
  }
  requireFree(*M, Name);
  require(!Name.empty(), "a declaration needs a name");
  if (SmallVector<Type *> Overloads; StringRef(Name).starts_with("llvm.")) {
    Intrinsic::ID Id = Intrinsic::lookupIntrinsicID(Name);
    require(Id && compat::fitsIntrinsic(Id, Signature, Overloads),
            "LLVM has no intrinsic '" + Name + "' of type " + text(*Signature));
    M.S->addToModule();
    return wrap(M.S, Intrinsic::getOrInsertDeclaration(&*M, Id, Overloads));
  }
  M.S->addToModule();
  Function *F = Function::Create(Signature, GlobalValue::ExternalLinkage, Name, *M);
  F->addFnAttrs(AttrBuilder(M->getContext(), Parsed));
  return wrap(M.S, F);
}

nb::object addVariable(const ModuleRef &M, Text Name, nb::handle GivenType, nb::handle Given,
                       bool IsConstant, Text LinkageName, unsigned Space, bool ThreadLocal) {
  Type *Ty = toType(M.S, GivenType);
  Constant *Initial = toConstant(M.S, Given, Ty);
  auto Linkage = toLinkage(LinkageName);
  require(Ty->isSized() && !Ty->isScalableTy() && Space < 1 << 24, "there can be no such variable");
  requireNotLLVMs(Name);
  if (GlobalValue::isLocalLinkage(Linkage)) {
    M.S->addToModule();
  } else {
    requireFree(*M, Name);
    M.S->editModule("add a variable that other modules can see");
  }
  auto *Variable = new GlobalVariable(*M, Ty, IsConstant, Linkage, Initial, Name, nullptr,
                                      GlobalValue::NotThreadLocal, Space);
  Variable->setThreadLocal(ThreadLocal);
  M.S->addToModule(Variable);
  return wrap(M.S, Variable);
}

nb::object addAlias(const ModuleRef &M, Text Name, nb::handle Given, Text LinkageName) {
  Constant *Target = toConstant(M.S, Given, nullptr);
  auto *Base = dyn_cast<GlobalValue>(Target->stripInBoundsOffsets());
  require(Base, "an alias needs a symbol, or an address inside one");
  auto Linkage = toLinkage(LinkageName);
  requireFree(*M, Name);
  requireNotLLVMs(Name);
  M.S->editModule("add an alias");
  auto *Alias =
      GlobalAlias::create(Base->getValueType(), Target->getType()->getPointerAddressSpace(),
                          Linkage, Name, Target, &*M);
  Alias->setThreadLocalMode(Base->getThreadLocalMode());
  return wrap(M.S, Alias);
}

nb::object addStruct(const ModuleRef &M, Text Name,
                     const std::optional<std::vector<nb::object>> &Given, bool Packed) {
  require(!Name.empty() && !StringRef(Name).contains('\0'), "a struct needs a name");
  require(!StructType::getTypeByName(M->getContext(), Name), "there is already a type %" + Name);
  SmallVector<Type *> Fields;
  for (nb::handle Each : Given.value_or(std::vector<nb::object>())) {
    Fields.push_back(toType(M.S, Each));
    require(Fields.back()->isSized(), text(*Fields.back()) + " has no size");
  }
  M.S->editModule("add a named type");
  return wrap(M.S, Given ? StructType::create(M->getContext(), Fields, Name, Packed)
                         : StructType::create(M->getContext(), Name));
}

nb::object declareVariable(const ModuleRef &M, Text Name, nb::handle Given, bool ThreadLocal,
                           unsigned Space) {
  Type *Ty = toType(M.S, Given);
  require(Ty->isSized() && !Ty->isScalableTy() && Space < 1 << 24, "there can be no such variable");
  if (GlobalValue *Known = M->getNamedValue(Name)) {
    require(isa<GlobalVariable>(Known) && Known->getValueType() == Ty &&
                Known->isThreadLocal() == ThreadLocal && Known->getAddressSpace() == Space,
            "the module has another kind of '" + Name + "', of type " +
                text(*Known->getValueType()));
    return wrap(M.S, Known);
  }
  requireFree(*M, Name);
  require(!Name.empty(), "a declaration needs a name");
  requireNotLLVMs(Name);
  M.S->addToModule();
  auto Mode = ThreadLocal ? GlobalValue::GeneralDynamicTLSModel : GlobalValue::NotThreadLocal;
  return wrap(M.S, new GlobalVariable(*M, Ty, false, GlobalValue::ExternalLinkage, nullptr, Name,
                                      nullptr, Mode, Space));
}

nb::object addString(const ModuleRef &M, Text Characters, unsigned Space) {
  require(Space < 1 << 24, "there is no such address space");
  M.S->addToModule();
  Constant *Data = ConstantDataArray::getString(M->getContext(), Characters);
  auto *Variable = new GlobalVariable(*M, Data->getType(), true, GlobalValue::PrivateLinkage, Data,
                                      ".str", nullptr, GlobalValue::NotThreadLocal, Space);
  Variable->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  Variable->setAlignment(Align(1));
  M.S->addToModule(Variable);
  return wrap(M.S, Variable);
}

template <auto Append> void addStructor(const ModuleRef &M, const FunctionRef &F, int Priority) {
  toValue(M.S, nb::find(F), nullptr);
  require(0 <= Priority && Priority <= 65535, "a priority is from 0 to 65535");
  M.S->editModule("add a constructor or destructor");
  Append(*M, &*F, Priority, nullptr);
}

template <typename Kind> nb::object symbolNamed(const ModuleRef &M, Text Name, const char *What) {
  M.S->readModule("the list of symbols");
  auto *Found = dyn_cast_or_null<Kind>(M->getNamedValue(Name));
  require(Found, Twine("the module has no ") + What + " '" + Name + "'");
  return wrap(M.S, Found);
}

void bindModuleRef() {
  using Self = const ModuleRef &;
  auto Whole = [](Self M) -> Module & { return M.S->readModule("the list of symbols"), *M; };
  classOf<ModuleRef>()
      .def_prop_ro("name", [](Self M) { return M->getModuleIdentifier(); })
      .def_prop_ro("source_file", [](Self M) { return M->getSourceFileName(); })
      .def_prop_ro("triple", [](Self M) { return M->getTargetTriple().str(); })
      .def_prop_ro("data_layout", [](Self M) { return M->getDataLayoutStr(); })
      .def_prop_ro("functions", [=](Self M) { return wrapAll(M.S, Whole(M)); })
      .def_prop_ro("variables", [=](Self M) { return wrapAll(M.S, Whole(M).globals()); })
      .def_prop_ro("globals", [=](Self M) { return wrapAll(M.S, Whole(M).global_values()); })
      .def(
          "get", [=](Self M, Text Name) { return wrap(M.S, Whole(M).getNamedValue(Name)); },
          "name"_a)
      .def(
          "function", [](Self M, Text Name) { return symbolNamed<Function>(M, Name, "function"); },
          "name"_a)
      .def(
          "variable",
          [](Self M, Text Name) { return symbolNamed<GlobalVariable>(M, Name, "variable"); },
          "name"_a)
      .def(
          "type", [](Self M, nb::handle Given) { return wrap(M.S, toType(M.S, Given)); }, "text"_a)
      .def("declare", declare, "name"_a, "type"_a, "attributes"_a = "")
      .def("declare_variable", declareVariable, "name"_a, "type"_a, nb::kw_only(),
           "thread_local"_a = false, "address_space"_a = 0)
      .def("add_variable", addVariable, "name"_a, "type"_a, "initializer"_a.none() = nb::none(),
           nb::kw_only(), "constant"_a = false, "linkage"_a = "internal", "address_space"_a = 0,
           "thread_local"_a = false)
      .def("add_alias", addAlias, "name"_a, "target"_a, nb::kw_only(), "linkage"_a = "external")
      .def("add_struct", addStruct, "name"_a, "fields"_a.none(), nb::kw_only(), "packed"_a = false)
      .def("add_string", addString, "text"_a, nb::kw_only(), "address_space"_a = 0)
      .def("add_constructor", addStructor<appendToGlobalCtors>, "function"_a, "priority"_a = 65535)
      .def("add_destructor", addStructor<appendToGlobalDtors>, "function"_a, "priority"_a = 65535)
      .def(
          "keep",
          [](Self M, const GlobalRef &Global) {
            toValue(M.S, nb::find(Global), nullptr);
            M.S->editModule("add to llvm.used");
            appendToUsed(*M, {&*Global});
          },
          "symbol"_a)
      .def(
          "named_metadata",
          [](Self M, Text Name) {
            M.S->readModule("named metadata");
            NamedMDNode *Named = M->getNamedMetadata(Name);
            return Named ? wrapAll(M.S, Named->operands()) : nb::list();
          },
          "name"_a)
      .def(
          "add_named_metadata",
          [](Self M, Text Name, nb::handle Given) {
            MDNode *Node = toNode(M.S, Given);
            require(!StringRef(Name).starts_with("llvm.") && !Name.empty(),
                    "'" + Name + "' cannot be added to");
            M.S->editModule("add named metadata");
            M->getOrInsertNamedMetadata(Name)->addOperand(Node);
          },
          "name"_a, "node"_a)
      .def("__str__",
           [=](Self M) {
             std::string Out;
             raw_string_ostream(Out) << Whole(M);
             return Out;
           })
      .def("__repr__", [](Self M) {
        return M.S->isOpenHere() ? "<Module " + M->getModuleIdentifier() + ">" : "<Module>";
      });
}

void bindFunction(nb::module_ &Py) {
  using Self = const FunctionRef &;
  nb::class_<FunctionRef, GlobalRef>(Py, "Function")
      .def_prop_ro("blocks", [](Self F) { return wrapAll(F.S, body(F)); })
      .def_prop_ro("instructions", [](Self F) { return wrapAll(F.S, instructions(body(F))); })
      .def_prop_ro("arguments", [](Self F) { return F.S->read(*F), wrapAll(F.S, F->args()); })
      .def_prop_ro("entry",
                   [](Self F) {
                     require(!body(F).empty(), "'" + F->getName() + "' is a declaration");
                     return wrap(F.S, &F->getEntryBlock());
                   })
      .def_prop_ro("is_intrinsic", [](Self F) { return F->isIntrinsic(); })
      .def_prop_ro("attributes", [](Self F) { return attributesOf(F, std::nullopt); })
      .def_prop_ro("result_attributes",
                   [](Self F) { return attributesOf(F, AttributeList::ReturnIndex); })
      .def_prop_ro("location",
                   [](Self F) {
                     DISubprogram *At = body(F).getSubprogram();
                     return At ? location(At->getFilename(), At->getLine(), 0) : nb::none();
                   })
      .def(
          "add_block",
          [](Self F, Text Name) {
            require(!F->isIntrinsic(), "an intrinsic cannot have a body");
            if (F->empty())
              F.S->editModule("define a function");
            F.S->editControlFlow(*F);
            return wrap(F.S, BasicBlock::Create(F->getContext(), Name, &*F));
          },
          "name"_a = "")
      .def("delete_body", deleteBody);
}

} // namespace

void bindGlobals(nb::module_ &Py) {
  using Self = const GlobalRef &;
  nb::class_<GlobalRef, ConstantRef>(Py, "Global")
      .def_prop_ro("symbol", symbolOf)
      .def_prop_ro("demangled_name", [](Self G) { return demangle(G->getName()); })
      .def_prop_ro("is_declaration", [](Self G) { return G.S->isDeclaration(*G); })
      .def_prop_ro("value_type", [](Self G) { return wrap(G.S, G->getValueType()); })
      .def_prop_ro("target",
                   [](Self G) {
                     if (isa<GlobalAlias, GlobalIFunc>(*G))
                       requireContents(G, "target");
                     return wrap(G.S,
                                 isa<GlobalAlias, GlobalIFunc>(*G) ? G->getOperand(0) : nullptr);
                   })
      .def_prop_ro("metadata",
                   [](Self G) {
                     require(isa<GlobalObject>(*G), "an alias has no metadata");
                     return metadataOf(G);
                   })
      .def("erase", eraseGlobal);

  using Variable = const VariableRef &;
  nb::class_<VariableRef, GlobalRef>(Py, "Variable")
      .def_prop_ro("is_thread_local", [](Variable V) { return V->isThreadLocal(); })
      .def_prop_rw(
          "is_constant", [](Variable V) { return V->isConstant(); },
          [](Variable V, bool Constant) {
            GlobalVariable &Global = *V;
            V.S->editSymbol(Global, "change a variable");
            Global.setConstant(Constant);
          })
      .def_prop_rw(
          "initializer", initializer,
          [](Variable V, nb::handle Given) {
            Constant *Initial = toConstant(V.S, Given, V->getValueType());
            V.S->editModule("change a variable");
            V->setInitializer(Initial);
          },
          nb::for_setter(nb::arg().none()));
  bindFunction(Py);
  bindModuleRef();
}

} // namespace graphpm
