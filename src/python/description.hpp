#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "python/numpy_api.hpp"

namespace levada::python {

inline std::span<PyObject* const> items_of(nanobind::handle tuple) {
  return {&PyTuple_GET_ITEM(tuple.ptr(), 0), static_cast<std::size_t>(Py_SIZE(tuple.ptr()))};
}

struct ArrayType {
  PyArray_Descr* dtype;
  int rank;
  bool writable;

  std::size_t cells() const { return 1 + 2 * static_cast<std::size_t>(rank); }
};

/// Reads one of the tagged tuples of _core.pyi: a pattern, a form or a source. What is malformed
/// raises TypeError or ValueError.
///
/// The tuple and all that is made from it go into `kept`. Parsed structures only borrow, so the
/// garbage collector has that one list to visit.
class Description {
 public:
  Description(nanobind::handle tuple, nanobind::list& kept, int depth = 0);

  /// Whether it has that tag, which takes that many fields.
  bool is(const char* tag, std::size_t fields) const;
  [[noreturn]] void refuse(const char* reason) const;

  /// Fields count from 1.
  nanobind::handle field(std::size_t position) const;
  bool flag(std::size_t position) const;
  PyTypeObject* type(std::size_t position) const;
  /// `number`, which must be an int from zero up to `limit`, exclusive.
  std::size_t below(nanobind::handle number, std::size_t limit) const;
  /// From the fields dtype, rank and writable.
  ArrayType array_type() const;

  template <class Parsed>
  std::vector<Parsed> parse_each(std::size_t position, Parsed (*parse)(const Description&)) const {
    std::vector<Parsed> parsed;
    for (nanobind::handle item : field(position))
      parsed.push_back(parse({item, kept_, depth_ + 1}));
    return parsed;
  }

 private:
  nanobind::handle tuple_;
  nanobind::list& kept_;
  int depth_;
};

}  // namespace levada::python
