// Types, and their layout on the module's target.
#include "handles.h"

using namespace llvm;

namespace graphpm {
namespace {

const char *kindOf(const TypeRef &Self) {
  return Self->isIntegerTy()         ? "integer"
         : Self->isFloatingPointTy() ? "float"
         : Self->isPointerTy()       ? "pointer"
         : Self->isVoidTy()          ? "void"
         : Self->isArrayTy()         ? "array"
         : Self->isVectorTy()        ? "vector"
         : Self->isStructTy()        ? "struct"
         : Self->isFunctionTy()      ? "function"
         : Self->isLabelTy()         ? "label"
                                     : "other";
}

/// The type, once it is known to have the property that is being read.
Type &typeHaving(const TypeRef &Self, bool Has, const char *Property) {
  if (!Has)
    throw Misuse(text(*Self.Ty) + " has no " + Property);
  return *Self.Ty;
}

std::vector<uint64_t> offsetsOf(const TypeRef &Self) {
  typeHaving(Self, Self->isStructTy() && Self->isSized() && !Self->isScalableTy(), "fixed layout");
  const StructLayout *Layout = Self.S->M.getDataLayout().getStructLayout(cast<StructType>(Self.Ty));
  return {Layout->getMemberOffsets().begin(), Layout->getMemberOffsets().end()};
}

} // namespace

void bindTypes(nb::module_ &Py) {
  using Self = const TypeRef &;
  refusingPickle(nb::class_<TypeRef>(Py, "Type"))
      .def_prop_ro("kind", kindOf)
      .def_prop_ro("width",
                   [](Self T) {
                     return typeHaving(T, T->isIntegerTy() || T->isFloatingPointTy(), "width")
                         .getScalarSizeInBits();
                   })
      .def_prop_ro(
          "address_space",
          [](Self T) {
            return typeHaving(T, T->isPointerTy(), "address space").getPointerAddressSpace();
          })
      .def_prop_ro(
          "element",
          [](Self T) {
            return wrap(
                T.S,
                typeHaving(T, T->isArrayTy() || T->isVectorTy(), "element").getContainedType(0));
          })
      .def_prop_ro("length",
                   [](Self T) -> uint64_t {
                     if (auto *Vector = dyn_cast<VectorType>(T.operator->()))
                       return Vector->getElementCount().getKnownMinValue();
                     return typeHaving(T, T->isArrayTy(), "length").getArrayNumElements();
                   })
      .def_prop_ro(
          "fields",
          [](Self T) { return wrapAll(T.S, typeHaving(T, T->isStructTy(), "fields").subtypes()); })
      .def_prop_ro("result",
                   [](Self T) {
                     return wrap(T.S,
                                 typeHaving(T, T->isFunctionTy(), "result").getContainedType(0));
                   })
      .def_prop_ro("parameters",
                   [](Self T) {
                     return wrapAll(
                         T.S,
                         typeHaving(T, T->isFunctionTy(), "parameters").subtypes().drop_front());
                   })
      .def_prop_ro(
          "is_variadic",
          [](Self T) { return typeHaving(T, T->isFunctionTy(), "parameters").isFunctionVarArg(); })
      .def_prop_ro("is_scalable", [](Self T) { return T->isScalableTy(); })
      .def_prop_ro("is_packed",
                   [](Self T) {
                     return cast<StructType>(typeHaving(T, T->isStructTy(), "fields")).isPacked();
                   })
      .def_prop_ro("is_sized", [](Self T) { return T->isSized(); })
      .def_prop_ro("name",
                   [](Self T) {
                     return T->isStructTy() && !cast<StructType>(T.Ty)->isLiteral()
                                ? T->getStructName().str()
                                : "";
                   })
      .def_prop_ro("offsets", offsetsOf)
      .def_prop_ro("alignment",
                   [](Self T) {
                     typeHaving(T, T->isSized(), "alignment");
                     return T.S->M.getDataLayout().getABITypeAlign(T.Ty).value();
                   })
      .def_prop_ro("size",
                   [](Self T) {
                     typeHaving(T, T->isSized() && !T->isScalableTy(), "fixed size");
                     return T.S->M.getDataLayout().getTypeAllocSize(T.Ty).getFixedValue();
                   })
      .def(
          "__eq__", [](Self T, Self Other) { return T.S == Other.S && T.Ty == Other.Ty; },
          nb::is_operator())
      .def(
          "__eq__", [](Self T, Text Other) { return text(*T.operator->()) == Other; },
          nb::is_operator())
      .def("__hash__", [](Self T) { return nb::hash(nb::cast(text(*T.operator->()))); })
      .def("__str__", [](Self T) { return text(*T.operator->()); })
      .def("__repr__",
           [](Self T) { return T.S->isOpenHere() ? "<Type " + text(*T.Ty) + ">" : "<Type>"; });
}

} // namespace graphpm
