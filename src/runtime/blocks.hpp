#pragma once

#include <atomic>
#include <cstddef>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace levada::runtime {

class Attachment;

/// The header of a buffer. Its data follows directly.
struct alignas(64) Block {
  std::atomic<long> count;
  long bytes;
  bool holds_references;
  Attachment* attachment;
  Block* next_idle;
  std::size_t capacity;
  void* origin;        ///< What the system handed out.
  std::size_t mapped;  ///< The length of the mapping at `origin`, or 0 if `malloc` supplied it.
};
static_assert(sizeof(Block) == 64);

/// Tells AddressSanitizer that only the first `bytes` of the data may be touched. It cannot see for
/// itself where a buffer ends within its block, or that a block is idle.
inline void open_data([[maybe_unused]] Block* block, [[maybe_unused]] std::size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  __asan_poison_memory_region(block + 1, block->capacity);
  __asan_unpoison_memory_region(block + 1, bytes);
#endif
}

/// Memory from the system, or null if there is none even after the pool has been emptied.
Block* new_block(std::size_t capacity);
void delete_block(Block* block);

/// The pool that all threads share, so that a repeated call touches no fresh pages. It keeps up to
/// 256 blocks and an eighth of `usable_memory`, and drops the oldest first.
Block* take_from_pool(std::size_t capacity);
void give_to_pool(Block* block);
void empty_pool();
std::size_t pooled_bytes();

/// The blocks that have been made and are neither deleted nor in the pool.
long blocks_outside_pool();

}  // namespace levada::runtime
