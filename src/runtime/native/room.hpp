#pragma once

#include <memory>
#include <span>
#include <utility>

#include "runtime/buffers.hpp"

namespace levada::runtime::native {

/// Items in one of the runtime's buffers. Unlike a vector, it reports a lack of memory.
template <class T>
class Room {
 public:
  Room() = default;
  Room(const Room&) = delete;
  Room& operator=(Room&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  ~Room() {
    if (items_.data() == nullptr) return;
    std::destroy(items_.begin(), items_.end());
    release(reinterpret_cast<levada_owner>(items_.data()));
  }

  /// Once only. Numbers are left undefined.
  [[nodiscard]] bool make(long count) {
    long bytes = 0;
    if (__builtin_mul_overflow(count, sizeof(T), &bytes)) return false;
    T* first = reinterpret_cast<T*>(allocate(bytes, 0));
    if (first == nullptr) return false;
    std::uninitialized_default_construct_n(first, count);
    items_ = {first, static_cast<std::size_t>(count)};
    return true;
  }

  std::span<T> items() const { return items_; }
  long size() const { return std::ssize(items_); }
  T& operator[](long position) const { return items_[position]; }

 private:
  std::span<T> items_;
};

}  // namespace levada::runtime::native
