#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace levada::runtime::device {

/// A vendor's shared library, which stays loaded for good.
class Library {
 public:
  /// The first of `names` that is in the process already, or else the first that loads.
  Library(std::initializer_list<const char*> names);

  explicit operator bool() const { return handle_ != nullptr; }
  /// Throws `DeviceError` unless it is loaded. `what` says what it is, and `remedy` how to get it.
  const Library& required(std::string_view what, std::string_view remedy) const;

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

}  // namespace levada::runtime::device
