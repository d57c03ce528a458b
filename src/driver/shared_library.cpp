#include "driver/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <utility>

#include "support/files.hpp"

namespace levada::driver {
namespace {

/// A path to `file` that no other loaded library has had. `dlopen` returns an earlier library if it
/// has the same path, and descriptor numbers recur. So the path also spells the file's inode
/// number, a bit at a time, in steps that lead nowhere.
std::string unique_path(const File& file) {
  // A debugger opens the same path, and would take /proc/self to mean itself.
  std::error_code error;
  const std::filesystem::path process = std::filesystem::canonical("/proc/self", error);
  if (error) throw SystemRefusal("load compiled code through", "/proc/self", error.value());

  std::string path = process / "fd";
  for (ino_t bits = file.status().st_ino; bits != 0; bits /= 2) path += bits % 2 == 0 ? "/" : "/.";
  return fmt::format("{}/{}", path, file.descriptor());
}

}  // namespace

SharedLibrary::SharedLibrary(std::string image) : image_(std::move(image)) {
  const File file = File::create_in_memory("levada-program");
  file.append(image_);
  handle_ = dlopen(unique_path(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) throw Refusal(fmt::format("cannot load compiled code: {}", dlerror()));
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw Refusal(fmt::format("the compiled code does not export {}", name));
  return address;
}

}  // namespace levada::driver
