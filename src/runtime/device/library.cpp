#include "runtime/device/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "support/error.hpp"

namespace levada::runtime::device {

Library::Library(std::initializer_list<const char*> names) {
  for (const int mode : {RTLD_NOLOAD, 0}) {
    for (const char* name : names) {
      name_ = name;
      handle_ = dlopen(name, RTLD_LAZY | RTLD_LOCAL | mode);
      if (handle_ != nullptr) return;
      if (mode == 0 && failure_.empty()) failure_ = dlerror();
    }
  }
}

const Library& Library::required(std::string_view what, std::string_view remedy) const {
  if (handle_ == nullptr)
    throw DeviceError(fmt::format("cannot load {} ({}). {}", what, failure_, remedy));
  return *this;
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    throw DeviceError(fmt::format("{} is too old: it has no {}", name_, name));
  return address;
}

}  // namespace levada::runtime::device
