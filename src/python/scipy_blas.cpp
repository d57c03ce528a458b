#include "python/scipy_blas.hpp"

#include <nanobind/nanobind.h>

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "python/gil.hpp"
#include "support/error.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

// Importing scipy.linalg takes ten times as long as importing scipy, and the extensions that we
// need do not depend on it.
nb::object import_alone(const char* name) {
  const nb::object util = nb::module_::import_("importlib.util");
  const nb::object finder = nb::module_::import_("importlib.machinery").attr("PathFinder");
  const nb::object package = util.attr("find_spec")("scipy.linalg");
  const nb::object spec =
      finder.attr("find_spec")(name, package.attr("submodule_search_locations"));
  const auto modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
  if (spec.is_none() || modules.contains("scipy.linalg")) return nb::module_::import_(name);
  nb::object module = util.attr("module_from_spec")(spec);
  spec.attr("loader").attr("exec_module")(module);
  // Cython lists it there, which would keep a later import from binding it in its package.
  modules.attr("pop")(name, nb::none());
  return module;
}

/// Gives the address of each of an extension's routines, by name.
auto routines_of(const char* extension) {
  const nb::object capsules = import_alone(extension).attr("__pyx_capi__");
  return [capsules](const std::string& name) {
    const auto capsule = nb::cast<nb::capsule>(capsules[name.c_str()]);
    // Its name is the C signature. From SciPy 1.18 on, a build may have `int64_t` there.
    if (std::string_view(capsule.name()).find("int *") == std::string_view::npos)
      throw Refusal("this build of SciPy does not give BLAS and LAPACK with 32-bit sizes");
    return capsule.data();
  };
}

runtime::Blas load_blas() {
  const auto routine = routines_of("scipy.linalg.cython_blas");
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

/// For real numbers, and for complex ones.
std::array<runtime::Lapack, 2> load_lapack() {
  using runtime::Lapack;
  const auto blas = routines_of("scipy.linalg.cython_blas");
  const auto lapack = routines_of("scipy.linalg.cython_lapack");
  const auto load = [&](const std::string& prefix, const std::string& herk) {
    return Lapack{reinterpret_cast<Lapack::Getrf*>(lapack(prefix + "getrf")),
                  reinterpret_cast<Lapack::Potrf*>(lapack(prefix + "potrf")),
                  reinterpret_cast<Lapack::Trsm*>(blas(prefix + "trsm")),
                  reinterpret_cast<runtime::Blas::Gemm*>(blas(prefix + "gemm")),
                  reinterpret_cast<runtime::Blas::Syrk*>(blas(herk))};
  };
  return {load("d", "dsyrk"), load("z", "zherk")};
}

// The import lets go of the GIL, and may run a signal handler that comes back here.
std::recursive_mutex loading;

template <auto load>
const auto& loaded() {
  static decltype(load()) routines;
  static std::atomic<bool> is_loaded;
  if (!is_loaded) {
    const std::lock_guard lock(loading);
    const HeldGil gil;
    if (!is_loaded) routines = load();
    is_loaded = true;
  }
  return routines;
}

}  // namespace

const runtime::Blas& scipy_blas() { return loaded<load_blas>(); }

const runtime::Lapack& scipy_lapack(bool is_complex) { return loaded<load_lapack>()[is_complex]; }

}  // namespace levada::python
