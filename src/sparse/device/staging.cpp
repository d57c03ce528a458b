#include "sparse/device/staging.hpp"

#include <cstdlib>
#include <cstring>
#include <memory>

namespace levada::sparse::device {

using runtime::device::Gpu;

Staged::Staged(const Dense& host, long rows, long columns, long item_bytes)
    : data_(static_cast<char*>(host.data)),
      item_bytes_(item_bytes),
      is_column_major_(rows > 1 && columns > 1 &&
                       std::abs(host.row_stride) < std::abs(host.column_stride)),
      lines_(is_column_major_ ? columns : rows),
      length_(is_column_major_ ? rows : columns),
      line_stride_(is_column_major_ ? host.column_stride : host.row_stride),
      item_stride_(is_column_major_ ? host.row_stride : host.column_stride) {}

View Staged::view() const {
  const runtime::device::Place first{memory_ ? memory_->handle : 0};
  return is_column_major_ ? View{first, 1, length_} : View{first, length_, 1};
}

void Staged::allocate(Gpu& gpu) { memory_ = gpu.allocate(bytes()); }

bool Staged::is_contiguous() const {
  return (length_ == 1 || item_stride_ == 1) && (lines_ == 1 || line_stride_ == length_);
}

void Staged::for_each_stretch(const auto& copy) const {
  const long stretch = item_stride_ == 1 ? length_ : 1;
  for (long line = 0; line < lines_; ++line) {
    for (long n = 0; n < length_; n += stretch) {
      copy(data_ + (line * line_stride_ + n * item_stride_) * item_bytes_,
           (line * length_ + n) * item_bytes_, stretch * item_bytes_);
    }
  }
}

void Staged::upload(Gpu& gpu) const {
  if (is_contiguous()) return gpu.upload({memory_->handle}, data_, bytes());
  const auto packed = std::make_unique_for_overwrite<char[]>(bytes());
  for_each_stretch(
      [&](const char* host, long offset, long size) { std::memcpy(&packed[offset], host, size); });
  gpu.upload({memory_->handle}, packed.get(), bytes());
}

void Staged::download(Gpu& gpu) const {
  if (is_contiguous()) return gpu.download(data_, {memory_->handle}, bytes());
  const auto packed = std::make_unique_for_overwrite<char[]>(bytes());
  gpu.download(packed.get(), {memory_->handle}, bytes());
  for_each_stretch(
      [&](char* host, long offset, long size) { std::memcpy(host, &packed[offset], size); });
}

}  // namespace levada::sparse::device
