#pragma once

#include <string>

namespace levada::driver {

/// A shared library loaded from bytes in memory. So it needs no file system that allows execution,
/// and nothing that happens to the cache can reach running code.
class SharedLibrary {
 public:
  /// Throws `Refusal` if the dynamic linker rejects `image`.
  explicit SharedLibrary(std::string image);
  ~SharedLibrary();
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;

  const std::string& image() const { return image_; }
  /// Throws `Refusal` if the library does not export `name`.
  void* symbol(const char* name) const;

 private:
  std::string image_;
  void* handle_ = nullptr;
};

}  // namespace levada::driver
