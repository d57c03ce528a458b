#include "runtime/buffers.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <span>

#include "runtime/blocks.hpp"

namespace levada::runtime {
namespace {

constexpr long kLargestBuffer = 1L << 47;

struct SizeClass {
  std::size_t number;
  std::size_t capacity;
};

// Whole cache lines, in four steps to each doubling.
constexpr SizeClass size_class(long bytes) {
  const auto last_line = static_cast<std::size_t>(std::max(bytes, 1L) - 1) / 64;
  const auto shift = static_cast<std::size_t>(std::bit_width(last_line | 7) - 3);
  const std::size_t step = last_line >> shift;
  return {4 * shift + step, (step + 1) * 64 << shift};
}

constexpr std::size_t kSmallClasses = size_class(32 << 10).number + 1;
constexpr int kLongestFreeList = 32;

struct FreeList {
  Block* first = nullptr;
  std::atomic<int> length = 0;  ///< Other threads only read it.

  void push(Block* block) {
    block->next_idle = first;
    first = block;
    length.store(size() + 1, std::memory_order_relaxed);
  }
  Block* pop() {
    Block* block = first;
    first = block->next_idle;
    length.store(size() - 1, std::memory_order_relaxed);
    return block;
  }
  int size() const { return length.load(std::memory_order_relaxed); }
};

// Caches pass from threads that end to new ones and are never freed, so listing them needs no lock.
struct alignas(64) ThreadCache {
  std::array<FreeList, kSmallClasses> lists;
  std::atomic<bool> claimed = true;
  ThreadCache* next = nullptr;
};

std::atomic<ThreadCache*> all_caches;

void abandon_cache(void* pointer) {
  auto* cache = static_cast<ThreadCache*>(pointer);
  for (FreeList& list : cache->lists) {
    while (list.first != nullptr) delete_block(list.pop());
  }
  cache->claimed = false;
}

// In a module loaded at run time, `thread_local` goes through the dynamic loader, which before
// glibc 2.39 takes its slow path from the moment that another such module is loaded.
const pthread_key_t cache_key = [] {
  pthread_key_t key;
  pthread_key_create(&key, abandon_cache);
  return key;
}();

[[gnu::noinline]] ThreadCache* claim_cache() {
  ThreadCache* cache = all_caches;
  while (cache != nullptr && cache->claimed.exchange(true)) cache = cache->next;
  if (cache == nullptr) {
    cache = new (std::nothrow) ThreadCache;
    if (cache == nullptr) return nullptr;
    while (!all_caches.compare_exchange_weak(cache->next, cache)) {
    }
  }
  pthread_setspecific(cache_key, cache);
  return cache;
}

inline ThreadCache* this_threads_cache() {
  auto* cache = static_cast<ThreadCache*>(pthread_getspecific(cache_key));
  return cache != nullptr ? cache : claim_cache();
}

inline Block* take_idle(SizeClass size) {
  if (size.number >= kSmallClasses) return take_from_pool(size.capacity);
  ThreadCache* cache = this_threads_cache();
  if (cache == nullptr || cache->lists[size.number].first == nullptr) return nullptr;
  return cache->lists[size.number].pop();
}

inline void keep_idle(Block* block) {
  const std::size_t number = size_class(block->bytes).number;
  if (number >= kSmallClasses) return give_to_pool(block);
  ThreadCache* cache = this_threads_cache();
  if (cache == nullptr || cache->lists[number].size() == kLongestFreeList) {
    return delete_block(block);
  }
  cache->lists[number].push(block);
}

Block* header(levada_owner buffer) { return reinterpret_cast<Block*>(buffer) - 1; }

}  // namespace

levada_owner allocate(long bytes, int holds_references) noexcept {
  if (bytes < 0 || bytes > kLargestBuffer) return 0;
  const SizeClass size = size_class(bytes);
  Block* block = take_idle(size);
  if (block == nullptr) block = new_block(size.capacity);
  if (block == nullptr) return 0;
  block->count.store(1, std::memory_order_relaxed);
  block->bytes = bytes;
  block->attachment = nullptr;
  block->holds_references = holds_references != 0;
  const auto buffer = reinterpret_cast<levada_owner>(block + 1);
  open_data(block, bytes);
  if (holds_references != 0) std::memset(buffer_data(buffer), 0, bytes);
  return buffer;
}

void retain(levada_owner owner) noexcept {
  if (is_buffer(owner)) header(owner)->count.fetch_add(1, std::memory_order_relaxed);
}

void release(levada_owner owner) noexcept {
  if (!is_buffer(owner)) return;
  Block* block = header(owner);
  // A sole holder races with nobody, and is spared the locked instruction.
  if (block->count.load(std::memory_order_acquire) != 1 &&
      block->count.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (block->holds_references) {
    const std::span references(reinterpret_cast<const levada_reference*>(owner),
                               block->bytes / sizeof(levada_reference));
    for (const levada_reference& reference : references) release(reference.owner);
  }
  delete block->attachment;
  open_data(block, 0);
  keep_idle(block);
}

long buffer_bytes(levada_owner buffer) { return header(buffer)->bytes; }

bool holds_references(levada_owner buffer) { return header(buffer)->holds_references; }

Attachment*& attachment_of(levada_owner buffer) { return header(buffer)->attachment; }

long live_buffers() {
  long live = blocks_outside_pool();
  for (const ThreadCache* cache = all_caches; cache != nullptr; cache = cache->next) {
    for (const FreeList& list : cache->lists) live -= list.size();
  }
  return live;
}

}  // namespace levada::runtime
