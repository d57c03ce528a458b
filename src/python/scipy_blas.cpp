#include "python/scipy_blas.hpp"

#include <nanobind/nanobind.h>

#include <atomic>
#include <mutex>
#include <string>

#include "python/gil.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

// Importing scipy.linalg takes ten times as long as importing scipy, and the one extension that we
// need does not depend on it.
nb::object import_cython_blas() {
  constexpr const char* kName = "scipy.linalg.cython_blas";
  const nb::object util = nb::module_::import_("importlib.util");
  const nb::object finder = nb::module_::import_("importlib.machinery").attr("PathFinder");
  const nb::object package = util.attr("find_spec")("scipy.linalg");
  const nb::object spec =
      finder.attr("find_spec")(kName, package.attr("submodule_search_locations"));
  const auto modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
  if (spec.is_none() || modules.contains("scipy.linalg")) return nb::module_::import_(kName);
  nb::object module = util.attr("module_from_spec")(spec);
  spec.attr("loader").attr("exec_module")(module);
  // Cython lists it there, which would keep a later import from binding it in its package.
  modules.attr("pop")(kName, nb::none());
  return module;
}

runtime::Blas load() {
  const nb::object capsules = import_cython_blas().attr("__pyx_capi__");
  const auto routine = [&](const std::string& name) {
    return nb::cast<nb::capsule>(capsules[name.c_str()]).data();
  };
  runtime::Blas blas;
  const std::array<std::string, 4> prefixes{"s", "d", "c", "z"};
  for (std::size_t type = 0; type < prefixes.size(); ++type) {
    blas.gemm[type] = reinterpret_cast<runtime::Blas::Gemm*>(routine(prefixes[type] + "gemm"));
    blas.gemv[type] = reinterpret_cast<runtime::Blas::Gemv*>(routine(prefixes[type] + "gemv"));
    blas.syrk[type] = reinterpret_cast<runtime::Blas::Syrk*>(routine(prefixes[type] + "syrk"));
  }
  runtime::find_thread_controls(blas, routine("dgemm"));
  return blas;
}

}  // namespace

const runtime::Blas& scipy_blas() {
  static runtime::Blas blas;
  static std::atomic<bool> is_loaded;
  // The import lets go of the GIL, and may run a signal handler that comes back here.
  static std::recursive_mutex loading;
  if (!is_loaded) {
    const std::lock_guard lock(loading);
    const HeldGil gil;
    if (!is_loaded) blas = load();
    is_loaded = true;
  }
  return blas;
}

}  // namespace levada::python
