#include "runtime/native/lifetime.hpp"

#include <pthread.h>

#include <array>
#include <atomic>

#include "runtime/blocks.hpp"
#include "runtime/native/tally.hpp"
#include "runtime/native/team.hpp"

namespace levada::runtime::native {
namespace {

std::atomic<bool> has_opened;
std::array<pthread_key_t, 8> keys;
std::size_t key_count;

[[gnu::constructor]] void open() { has_opened = true; }

// After the user's destructors, which may have loops too. A library that is unloaded must leave no
// thread in its code, and no key with a destructor there.
[[gnu::destructor(101)]] void close() {
  has_opened = false;
  print_tallies();
  if (!retire_team()) return;
  for (std::size_t n = 0; n < key_count; ++n) pthread_key_delete(keys[n]);
  empty_pool();
}

}  // namespace

bool is_open() { return has_opened.load(std::memory_order_relaxed); }

}  // namespace levada::runtime::native

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and the C library give these names.
extern "C" {

int __real_pthread_key_create(pthread_key_t* key, void (*destructor)(void*));

/// The runtime's own calls come here, from its constructors.
int __wrap_pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) {
  using namespace levada::runtime::native;
  const int error = __real_pthread_key_create(key, destructor);
  if (error == 0 && key_count < keys.size()) keys[key_count++] = *key;
  return error;
}

/// A weak reference takes nothing from an archive, so an object with nests also names this
/// function. The C library has it too, and nobody calls it, so the object links without us as well.
[[gnu::weak]] int __toascii_l(int character, void* /*locale*/) { return character & 0x7f; }
}
// NOLINTEND(bugprone-reserved-identifier)
