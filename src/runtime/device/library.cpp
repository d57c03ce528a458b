#include "runtime/device/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "support/error.hpp"

namespace levada::runtime::device {

Library::Library(const std::vector<std::string>& names) {
  for (const int mode : {RTLD_NOLOAD, 0}) {
    for (const std::string& name : names) {
      name_ = name;
      handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | mode);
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

bool Library::has(const char* function) const {
  return handle_ != nullptr && dlsym(handle_, function) != nullptr;
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    throw DeviceError(fmt::format("{} is too old: it has no {}", name_, name));
  return address;
}

std::vector<std::string> versions_of(std::string_view library, int newest, int oldest) {
  std::vector<std::string> names;
  for (int version = newest; version >= oldest; --version)
    names.push_back(fmt::format("{}.{}", library, version));
  return names;
}

}  // namespace levada::runtime::device
