#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace levada::python {

/// Up to a given number of items, kept on the stack unless that number is above `kOnStack`.
template <class T, std::size_t kOnStack>
class ShortVector {
 public:
  explicit ShortVector(std::size_t capacity)
      : items_(capacity <= kOnStack ? on_stack_ : std::allocator<T>().allocate(capacity)),
        capacity_(capacity) {}
  ShortVector(const ShortVector&) = delete;
  ShortVector& operator=(const ShortVector&) = delete;
  ~ShortVector() {
    std::destroy_n(items_, size_);
    if (capacity_ > kOnStack) std::allocator<T>().deallocate(items_, capacity_);
  }

  T& push_back(T item) { return *std::construct_at(items_ + size_++, std::move(item)); }
  T& operator[](std::size_t position) const { return items_[position]; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }

 private:
  union {
    T on_stack_[kOnStack];
  };
  T* items_;
  std::size_t size_ = 0;
  std::size_t capacity_;
};

}  // namespace levada::python
