#include <nanobind/stl/string_view.h>

#include <map>

#include "python/bindings.hpp"
#include "runtime/bit_generators.hpp"
#include "runtime/pairwise_sum.hpp"

namespace levada::python {
namespace {

template <class Function>
std::uintptr_t address_of(Function* function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

/// Stands in for `print` in a capture, whatever its arguments.
bool succeed() { return true; }

std::uintptr_t runtime_routine(std::string_view name) {
  static const std::map<std::string_view, std::uintptr_t> routines{
      {"make_mersenne_twister", address_of(runtime::make_mersenne_twister)},
      {"make_pcg64", address_of(runtime::make_pcg64)},
      {"pairwise_sum_float32", address_of(runtime::pairwise_sum<float>)},
      {"pairwise_sum_float64", address_of(runtime::pairwise_sum<double>)},
      {"succeed", address_of(succeed)},
  };
  return routines.at(name);
}

}  // namespace

void bind_routines(nanobind::module_& module) {
  module.def("runtime_routine", &runtime_routine, nanobind::arg("name"));
}

}  // namespace levada::python
