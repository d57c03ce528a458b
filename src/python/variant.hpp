#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "driver/executable.hpp"
#include "python/patterns.hpp"
#include "python/results.hpp"

namespace levada::python {

/// One specialization of a function. See _core.pyi. It never changes, so threads may share it.
class Variant {
 public:
  /// Pairs of positions among the input arrays.
  using Apart = std::vector<std::pair<std::size_t, std::size_t>>;

  using Steps = std::vector<std::pair<nanobind::object, nanobind::object>>;

  Variant(nanobind::pointer_and_handle<driver::Executable> executable, const Steps& steps,
          Apart apart, const std::vector<nanobind::object>& forms, nanobind::callable make_error,
          std::vector<std::size_t> unwritten);

  /// Runs nothing but the tests of its preconditions.
  bool accepts(std::span<PyObject* const> arguments) const;
  /// Null if it does not accept the call.
  nanobind::object run(std::span<PyObject* const> arguments) const;

  /// Holds every Python object that the variant refers to.
  nanobind::handle kept() const { return kept_; }
  bool is_for_profile() const { return executable_.sites != nullptr; }

 private:
  bool matches(std::span<PyObject* const> arguments, Inputs& inputs) const;
  [[noreturn]] void raise(int status, const levada_cell* values, const Inputs& inputs) const;

  nanobind::list kept_;
  const driver::Executable& executable_;
  std::vector<std::pair<Source, Pattern>> steps_;
  std::vector<std::size_t> lock_steps_;
  Apart apart_;
  std::vector<std::size_t> unwritten_;
  std::vector<Form> forms_;
  nanobind::handle make_error_;
  InputCount input_count_;
  std::size_t result_cells_;
};

}  // namespace levada::python
