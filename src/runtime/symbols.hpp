#pragma once

#include <dlfcn.h>

namespace levada::runtime {

/// Looks for a function in `library` and in those that it depends on.
template <class Function>
bool find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

/// A lasting handle to the loaded library that holds `function`, or null.
template <class Function>
void* library_of(Function* function) {
  Dl_info info;
  if (dladdr(reinterpret_cast<void*>(function), &info) == 0) return nullptr;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace levada::runtime
