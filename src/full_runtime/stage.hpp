#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "driver/native_tools/manifest.hpp"
#include "runtime/abi.h"
#include "runtime/device/mirror.hpp"

namespace levada::full_runtime {

/// Private copies of some of a nest's arrays, with the same strides. All that lies between a copy's
/// first and last byte may be read and written, which in the C program's own memory is not so.
class Stage {
 public:
  using Choice = std::function<bool(const driver::NestArray& array, bool may_have_holes)>;

  /// What cannot be read becomes zeros. Throws `Refusal` if that is too much, or memory too little.
  Stage(const driver::NestManifest& nest, const levada_cell* arguments, const Choice& is_copied);

  std::vector<levada_cell>& arguments() { return arguments_; }
  /// Writes only the arrays' own elements and, unless an array is whole, only those that changed.
  void write_back() const;

 private:
  struct Array {
    const driver::NestArray* facts;
    runtime::device::Strided original;
    bool may_have_holes;
    const char* copy = nullptr;    ///< Of its first element.
    const char* before = nullptr;  ///< Likewise, as it was. Null if that does not matter.
  };

  void copy_together(std::span<Array> arrays, std::span<char> span);
  /// Aligned as `like` is.
  char* new_buffer(std::span<char> like);

  std::vector<levada_cell> arguments_;
  std::vector<Array> arrays_;
  std::vector<std::shared_ptr<char>> buffers_;
};

}  // namespace levada::full_runtime
