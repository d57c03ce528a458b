#include "python/variant.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <string>

#include "python/run.hpp"
#include "python/text.hpp"
#include "support/error.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

/// Takes locks in the order of their addresses, so that two calls cannot wait for each other.
class HeldLocks {
 public:
  void acquire(const std::vector<std::size_t>& steps, const Inputs& inputs) {
    std::vector<PyObject*> locks;
    for (const std::size_t step : steps) locks.push_back(inputs.found[step].ptr());
    std::ranges::sort(locks);
    for (const nb::handle lock : locks) {
      if (!held_.empty() && held_.back().is(lock)) continue;
      lock.attr("acquire")();
      held_.push_back(lock);
    }
  }

  HeldLocks() = default;
  HeldLocks(const HeldLocks&) = delete;
  HeldLocks& operator=(const HeldLocks&) = delete;
  ~HeldLocks() {
    for (const nb::handle lock : held_) {
      const nb::error_scope pending;
      Py_XDECREF(PyObject_CallMethod(lock.ptr(), "release", nullptr));
    }
  }

 private:
  std::vector<nb::handle> held_;
};

}  // namespace

Variant::Variant(nb::pointer_and_handle<driver::Executable> executable, const Steps& steps,
                 Apart apart, const std::vector<nb::object>& forms, nb::callable make_error,
                 std::vector<std::size_t> unwritten)
    : executable_(*executable.p),
      apart_(std::move(apart)),
      unwritten_(std::move(unwritten)),
      make_error_(make_error),
      result_cells_(
          std::max<std::size_t>(executable_.source.result_cells, LEVADA_MAX_FAILURE_VALUES)) {
  kept_.append(executable.h);
  kept_.append(make_error);
  for (const auto& [source, pattern] : steps) {
    const std::size_t earlier = input_count_.steps++;
    steps_.emplace_back(Source::parse({source, kept_}, earlier),
                        Pattern::parse({pattern, kept_}, earlier));
    const auto& kind = steps_.back().second.kind;
    const auto* any = std::get_if<Pattern::Any>(&kind);
    if (any != nullptr && any->is_lock) lock_steps_.push_back(earlier);
    if (std::holds_alternative<ScalarType>(kind)) ++input_count_.cells;
    if (const auto* array = std::get_if<ArrayType>(&kind)) {
      input_count_.cells += array->cells();
      ++input_count_.arrays;
    }
  }
  // The optimizer may have removed the `Return` that a form was written for.
  for (const nb::object& form : forms) {
    result_cells_ = std::max(result_cells_, forms_.emplace_back(Form::parse({form, kept_})).cells);
  }
  if (input_count_.cells != executable_.source.argument_cells) {
    throw nb::value_error(fmt::format("the patterns fill {} parameters, but the code has {}",
                                      input_count_.cells, executable_.source.argument_cells)
                              .c_str());
  }
  for (const auto& [first, second] : apart_) {
    if (std::max(first, second) >= input_count_.arrays) {
      throw nb::value_error("`apart` names an array that the patterns do not have");
    }
  }
}

bool Variant::matches(std::span<PyObject* const> arguments, Inputs& inputs) const {
  if (!follow_steps(steps_, arguments, inputs)) return false;
  const bool are_apart = std::ranges::none_of(apart_, [&](const auto& pair) {
    return bounds_overlap(as_array(inputs.arrays[pair.first]),
                          as_array(inputs.arrays[pair.second]));
  });
  return are_apart && (inputs.copies.is_empty() || inputs.copies.make(unwritten_));
}

bool Variant::accepts(std::span<PyObject* const> arguments) const {
  Inputs inputs(input_count_);
  return matches(arguments, inputs) &&
         run_compiled(executable_, inputs.cells.begin(), nullptr).status != LEVADA_DECLINED;
}

nb::object Variant::run(std::span<PyObject* const> arguments) const {
  Inputs inputs(input_count_);
  if (!matches(arguments, inputs)) return {};
  HeldLocks locks;
  if (!lock_steps_.empty()) locks.acquire(lock_steps_, inputs);
  const ShortVector<levada_cell, 64> room(result_cells_);
  levada_cell* results = room.begin();
  const auto [status, error] = run_compiled(executable_, inputs.cells.begin(), results);
  // Built even after an error, since that is what releases the operands.
  nb::object result;
  if (status >= 0) {
    result = forms_.at(status).build(results,
                                     {{inputs.arrays.begin(), inputs.arrays.end()}, inputs.copies},
                                     {inputs.found.begin(), inputs.found.end()});
  }
  if (error) std::rethrow_exception(error);
  if (status < 0 && status != LEVADA_DECLINED) raise(status, results, inputs);
  return result;
}

void Variant::raise(int status, const levada_cell* values, const Inputs& inputs) const {
  if (status == LEVADA_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == LEVADA_TOO_DEEP) {
    PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded in compiled code");
    throw nb::python_error();
  }
  if (status > LEVADA_FIRST_FAILURE) throw InternalError("compiled code stopped for no cause");
  const codegen::FailureSite& site = executable_.source.failures.at(LEVADA_FIRST_FAILURE - status);
  nb::list numbers;
  for (const ir::DType dtype : site.values) numbers.append(python_number(dtype, *values++));
  nb::list found;
  for (const nb::object& object : inputs.found)
    found.append(object.is_valid() ? object : nb::none());
  const nb::object error = make_error_(decoded(site.kind), decoded(site.message),
                                       nb::tuple(numbers), decoded(site.file), site.line, found);
  if (!PyExceptionInstance_Check(error.ptr())) {
    throw nb::type_error("`make_error` did not return an exception");
  }
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

}  // namespace levada::python
