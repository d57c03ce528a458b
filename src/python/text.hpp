#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

// Paths and messages need not be valid UTF-8. These two take such bytes there and back.
namespace levada::python {

inline nanobind::str decoded(const std::string& text) {
  PyObject* made = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (made == nullptr) throw nanobind::python_error();
  return nanobind::steal<nanobind::str>(made);
}

inline std::string encoded(const nanobind::str& text) {
  const nanobind::bytes bytes(text.attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

/// Makes it Python's current exception. Such bytes are replaced, so that it can be printed.
inline void set_error(nanobind::handle type, std::string_view message) {
  const nanobind::object text =
      nanobind::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (text.is_valid()) PyErr_SetObject(type.ptr(), text.ptr());
}

}  // namespace levada::python
