#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace levada::runtime::device {

/// A vendor's shared library, which stays loaded for good.
class Library {
 public:
  /// The first of `names` that is in the process already, or else the first that loads.
  explicit Library(const std::vector<std::string>& names);
  Library(std::initializer_list<const char*> names)
      : Library(std::vector<std::string>(names.begin(), names.end())) {}

  explicit operator bool() const { return handle_ != nullptr; }
  /// Throws `DeviceError` unless it is loaded. `what` says what it is, and `remedy` how to get it.
  const Library& required(std::string_view what, std::string_view remedy) const;

  bool has(const char* function) const;
  /// Throws `DeviceError` if there is no such function.
  template <class Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string name_;
  std::string failure_;
};

/// Such as "libnvrtc.so.13" and "libnvrtc.so.12", the newest first.
std::vector<std::string> versions_of(std::string_view library, int newest, int oldest);

}  // namespace levada::runtime::device
