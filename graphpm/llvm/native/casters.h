// How strings, bytes, structs and exceptions cross to Python.
#pragma once

#include "support.h"

#include <nanobind/nanobind.h>

#include <tuple>

namespace graphpm {
/// Pairs of a name in Python and a member of `T`. structs.h has them.
template <typename T> inline constexpr std::tuple<> Fields;
} // namespace graphpm

namespace nanobind::detail {

/// Symbol names and paths need not be UTF-8, so this stands in for nanobind's strict caster.
template <> struct type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle Source, uint32_t, cleanup_list *) noexcept {
    object Encoded = steal(PyUnicode_AsEncodedString(Source.ptr(), "utf-8", "surrogateescape"));
    if (!Encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AS_STRING(Encoded.ptr()), PyBytes_GET_SIZE(Encoded.ptr()));
    return true;
  }

  static handle from_cpp(const std::string &Text, rv_policy, cleanup_list *) noexcept {
    return PyUnicode_DecodeUTF8(Text.data(), Text.size(), "surrogateescape");
  }
};

template <> struct type_caster<graphpm::BytesView> {
  NB_TYPE_CASTER(graphpm::BytesView, const_name("bytes"))

  bool from_python(handle Source, uint32_t, cleanup_list *) noexcept {
    if (!PyBytes_Check(Source.ptr()))
      return false;
    value.Data = {PyBytes_AS_STRING(Source.ptr()), size_t(PyBytes_GET_SIZE(Source.ptr()))};
    return true;
  }
};

template <> struct type_caster<graphpm::Bytes> {
  NB_TYPE_CASTER(graphpm::Bytes, const_name("bytes"))

  static handle from_cpp(const graphpm::Bytes &Raw, rv_policy, cleanup_list *) noexcept {
    return PyBytes_FromStringAndSize(Raw.Data.data(), Raw.Data.size());
  }
};

/// A struct that has `Fields` is read from any object with attributes of those names, such as a
/// dataclass. It goes to Python as a dict, for that class's constructor.
template <typename T>
struct type_caster<T, enable_if_t<(std::tuple_size_v<decltype(graphpm::Fields<T>)> > 0)>> {
  NB_TYPE_CASTER(T, const_name("struct"))

  bool from_python(handle Source, uint32_t Flags, cleanup_list *Cleanup) noexcept {
    auto Read = [&](auto Field) {
      using Type = std::decay_t<decltype(value.*Field.second)>;
      object Given = getattr(Source, Field.first, handle());
      make_caster<Type> Caster;
      if (!Given.is_valid() || !Caster.from_python(Given, Flags, Cleanup))
        return false;
      value.*Field.second = std::move(Caster.operator cast_t<Type>());
      return true;
    };
    return std::apply([&](auto... Each) { return (Read(Each) && ...); }, graphpm::Fields<T>);
  }

  static handle from_cpp(const T &Struct, rv_policy, cleanup_list *) {
    dict Out;
    auto Write = [&](auto Field) { Out[Field.first] = nanobind::cast(Struct.*Field.second); };
    std::apply([&](auto... Each) { (Write(Each), ...); }, graphpm::Fields<T>);
    return Out.release();
  }
};

} // namespace nanobind::detail

namespace graphpm {

/// Raises `Class` in Python for each `Kind`. nanobind's own way needs the message to be UTF-8.
template <typename Kind> void translate(nanobind::handle Class) {
  auto Raise = [](const std::exception_ptr &Thrown, void *Class) {
    try {
      std::rethrow_exception(Thrown);
    } catch (const Kind &Problem) {
      nanobind::object Message = nanobind::cast(std::string(Problem.what()));
      PyErr_SetObject(static_cast<PyObject *>(Class), Message.ptr());
    }
  };
  nanobind::register_exception_translator(Raise, Class.inc_ref().ptr());
}

} // namespace graphpm
