#include "runtime/device/mirror.hpp"

#include <algorithm>
#include <cstring>

namespace levada::runtime::device {
namespace {

/// The copy keeps the host's place within this many bytes, and so each element's alignment.
constexpr std::uintptr_t kAlignment = 16;

void copy_elements(const Strided& array, std::size_t axis, char* to, const char* from) {
  if (axis == array.shape.size()) {
    std::memcpy(to, from, array.item_bytes);
  } else if (axis + 1 == array.shape.size() && array.byte_strides[axis] == array.item_bytes) {
    std::memcpy(to, from, array.item_bytes * array.shape[axis]);
  } else {
    const long stride = array.byte_strides[axis];
    for (long n = 0; n < array.shape[axis]; ++n)
      copy_elements(array, axis + 1, to + n * stride, from + n * stride);
  }
}

}  // namespace

std::span<char> Strided::span() const {
  char* begin = first;
  char* end = first + item_bytes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {first, 0};
    const long reach = (shape[axis] - 1) * byte_strides[axis];
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

bool Strided::has_gaps() const {
  long bytes = item_bytes;
  for (const long extent : shape) bytes *= extent;
  return bytes != std::ssize(span());
}

Mirror::Mirror(Gpu& gpu, std::span<char> host) : gpu_(gpu), host_(host) {}

Mirror::Mirror(Gpu& gpu, std::span<char> host, Handle address)
    : gpu_(gpu), host_(host), start_{address}, on_host_(false), on_device_(true) {}

bool Mirror::holds(const void* address) const {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(host_.data()) <=
         host_.size();
}

void Mirror::bring_to_host(bool will_write) {
  if (is_only_on_device()) download();
  on_host_ = on_host_ || on_device_ || will_write;
  on_device_ = on_device_ && !will_write;
}

void Mirror::bring_to_device(bool will_write) {
  if (start_.memory == 0) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(host_.data()) % kAlignment;
    memory_ = gpu_.allocate(lead + host_.size());
    start_ = {memory_->handle, lead};
  }
  if (on_host_ && !on_device_) gpu_.upload(start_, host_.data(), host_.size());
  on_device_ = on_device_ || on_host_ || will_write;
  on_host_ = on_host_ && !will_write;
}

void Mirror::fetch_element(void* address, std::size_t bytes) {
  if (!writable_) return gpu_.download(address, place_of(address), bytes);
  // An element that no kernel has changed may be in read-only memory.
  std::array<char, 16> element{};
  gpu_.download(element.data(), place_of(address), bytes);
  if (std::memcmp(address, element.data(), bytes) != 0) std::memcpy(address, element.data(), bytes);
}

Place Mirror::place_of(const void* address) const {
  return {start_.memory, start_.offset + (static_cast<const char*>(address) - host_.data())};
}

void Mirror::download() {
  if (!writable_) return gpu_.download(host_.data(), start_, host_.size());
  for (const Strided& array : *writable_) {
    const std::span<char> span = array.span();
    if (array.has_gaps()) {
      const auto staged = std::make_unique_for_overwrite<char[]>(span.size());
      gpu_.download(staged.get(), place_of(span.data()), span.size());
      copy_elements(array, 0, array.first, staged.get() + (array.first - span.data()));
    } else {
      gpu_.download(span.data(), place_of(span.data()), span.size());
    }
  }
}

}  // namespace levada::runtime::device
