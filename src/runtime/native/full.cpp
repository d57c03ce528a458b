#include "runtime/native/full.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/native/call.hpp"

namespace levada::runtime::native {
namespace {

bool is_on(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && *value != '\0' && std::strcmp(value, "0") != 0;
}

bool is_watched(const levada_full_nest& nest) {
  static const bool is_asked = is_on("LEVADA_PROFILE") || is_on("LEVADA_CAPTURE");
  return is_asked && nest.is_instrumented != 0;
}

void* load(const char* path) {
  // A copy on the program's own search path comes first, so that it can be shipped.
  void* library = dlopen(LEVADA_FULL_RUNTIME, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  dprintf(STDERR_FILENO,
          "levada: warning: loops run on the CPU and are not recorded, since " LEVADA_FULL_RUNTIME
          " cannot be loaded: %s\n",
          dlerror());
  return nullptr;
}

void* symbol(const levada_full_nest& nest, const char* name) {
  static void* const library = load(nest.library_path);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

}  // namespace
}  // namespace levada::runtime::native

void levada_native_prepare(const levada_full_nest* nest) {
  using namespace levada::runtime::native;
  if (!is_watched(*nest)) return;
  const int error = errno;
  if (void* start = symbol(*nest, "levada_full_start"))
    reinterpret_cast<decltype(levada_full_start)*>(start)();
  errno = error;
}

int levada_native_launch(const levada_nest* nest, const levada_cell* arguments,
                         levada_cell* results) {
  using namespace levada::runtime::native;
  auto* details = static_cast<levada_full_nest*>(const_cast<void*>(nest->details));
  if (details->is_offloaded != 0 || is_watched(*details)) {
    static auto* const run =
        reinterpret_cast<decltype(levada_full_run)*>(symbol(*details, "levada_full_run"));
    const int status = run != nullptr ? run(details, arguments, results) : LEVADA_DECLINED;
    if (status != LEVADA_DECLINED) return status;
  }
  return call(nest->entry, arguments, results);
}
