#pragma once

#include "runtime/device/gpu.hpp"
#include "sparse/device/schedule.hpp"

namespace levada::sparse::device {

/// A dense matrix of the host's, and room for it on the device. It has no gaps there, and is
/// column-major if the host's columns are the nearer to contiguous.
class Staged {
 public:
  Staged(const Dense& host, long rows, long columns, long item_bytes);

  /// Has no memory before `allocate`.
  View view() const;
  void allocate(runtime::device::Gpu& gpu);
  void upload(runtime::device::Gpu& gpu) const;
  /// Writes the host's elements, and nothing between them.
  void download(runtime::device::Gpu& gpu) const;

 private:
  bool is_contiguous() const;
  std::size_t bytes() const { return lines_ * length_ * item_bytes_; }
  /// Calls `copy(the host's place, offset on the device, bytes)` until all is covered.
  void for_each_stretch(const auto& copy) const;

  char* data_;
  long item_bytes_;
  bool is_column_major_;
  // A line is a row or a column, whichever is contiguous on the device.
  long lines_;
  long length_;
  long line_stride_;
  long item_stride_;
  runtime::device::Pool::Memory memory_;
};

}  // namespace levada::sparse::device
