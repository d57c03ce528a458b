// What the runtime needs of the C++ library, without exceptions, so that a C program need not link
// that. Like all the runtime's symbols, these are made local when it is put together.

#include <cxxabi.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

/// One for all local statics. It is recursive, since the value of one may need another.
pthread_mutex_t statics_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

std::atomic_ref<char> is_set(__cxxabiv1::__guard* guard) {
  return std::atomic_ref(*reinterpret_cast<char*>(guard));
}

}  // namespace

void* operator new(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  if (memory == nullptr) std::abort();
  return memory;
}

void* operator new(std::size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return std::aligned_alloc(static_cast<std::size_t>(alignment), bytes);
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the C++ library gives these names.
namespace std {

const nothrow_t nothrow{};

void __throw_system_error(int /*error*/) { abort(); }
void __throw_length_error(const char* /*message*/) { abort(); }
void __throw_bad_alloc() { abort(); }
void __throw_bad_array_new_length() { abort(); }

}  // namespace std

namespace __cxxabiv1 {

int __cxa_guard_acquire(__guard* guard) {
  pthread_mutex_lock(&statics_mutex);
  if (is_set(guard) == 0) return 1;
  pthread_mutex_unlock(&statics_mutex);
  return 0;
}

void __cxa_guard_release(__guard* guard) noexcept {
  is_set(guard) = 1;
  pthread_mutex_unlock(&statics_mutex);
}

}  // namespace __cxxabiv1
// NOLINTEND(bugprone-reserved-identifier)
