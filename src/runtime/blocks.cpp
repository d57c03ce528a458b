#include "runtime/blocks.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "runtime/fork.hpp"
#include "runtime/memory_limit.hpp"

namespace levada::runtime {
namespace {

constexpr std::size_t kPage = 4096;
constexpr std::size_t kHugePage = 2 << 20;

std::atomic<long> existing_blocks;

// Arrays that start at the same offset in a page compete for cache sets, and loads from one wait
// for stores to another. This step spreads neighbours over the sets of both L1 and L2.
std::size_t next_stagger() {
  static std::atomic<unsigned> turn;
  return turn.fetch_add(1, std::memory_order_relaxed) % 16 * (kPage + 9 * 128);
}

Block* place_block(void* origin, std::size_t offset, std::size_t capacity, std::size_t mapped) {
  existing_blocks.fetch_add(1, std::memory_order_relaxed);
  auto* block = new (static_cast<char*>(origin) + offset) Block{};
  block->capacity = capacity;
  block->origin = origin;
  block->mapped = mapped;
  return block;
}

Block* heap_block(std::size_t capacity) {
  const std::size_t offset = capacity > 8 * kPage ? next_stagger() % kPage : 0;
  void* origin = std::aligned_alloc(alignof(Block), offset + sizeof(Block) + capacity);
  return origin != nullptr ? place_block(origin, offset, capacity, 0) : nullptr;
}

Block* mapped_block(std::size_t capacity) {
  const std::size_t stagger = next_stagger();
  const std::size_t length = kHugePage + stagger + sizeof(Block) + capacity;
  void* origin = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (origin == MAP_FAILED) return nullptr;
  madvise(origin, length, MADV_HUGEPAGE);
  const std::size_t to_huge_page = -reinterpret_cast<std::uintptr_t>(origin) % kHugePage;
  return place_block(origin, to_huge_page + stagger, capacity, length);
}

struct Pool {
  std::array<Block*, 256> blocks;  ///< Oldest first.
  std::size_t count;
  std::size_t bytes;
  std::size_t limit;

  Block* remove(std::size_t position) {
    Block* block = blocks[position];
    std::copy(blocks.begin() + position + 1, blocks.begin() + count, blocks.begin() + position);
    --count;
    bytes -= block->capacity;
    return block;
  }
};

Pool pool;
std::mutex pool_mutex;
[[maybe_unused]] const bool fork_safe = hold_across_fork<pool_mutex>();

}  // namespace

Block* new_block(std::size_t capacity) {
  const auto make = capacity < kHugePage ? heap_block : mapped_block;
  if (Block* block = make(capacity)) return block;
  empty_pool();
  return make(capacity);
}

void delete_block(Block* block) {
  existing_blocks.fetch_sub(1, std::memory_order_relaxed);
  open_data(block, block->capacity);
  if (block->mapped != 0) {
    munmap(block->origin, block->mapped);
  } else {
    std::free(block->origin);
  }
}

Block* take_from_pool(std::size_t capacity) {
  const std::lock_guard lock(pool_mutex);
  for (std::size_t position = pool.count; position-- > 0;) {
    if (pool.blocks[position]->capacity == capacity) return pool.remove(position);
  }
  return nullptr;
}

void give_to_pool(Block* block) {
  const std::lock_guard lock(pool_mutex);
  if (pool.limit == 0) pool.limit = usable_memory() / 8;
  if (block->capacity > pool.limit) return delete_block(block);
  while (pool.count == pool.blocks.size() || pool.bytes + block->capacity > pool.limit) {
    delete_block(pool.remove(0));
  }
  pool.blocks[pool.count++] = block;
  pool.bytes += block->capacity;
}

void empty_pool() {
  const std::lock_guard lock(pool_mutex);
  while (pool.count > 0) delete_block(pool.remove(pool.count - 1));
}

std::size_t pooled_bytes() {
  const std::lock_guard lock(pool_mutex);
  return pool.bytes;
}

long blocks_outside_pool() {
  const std::lock_guard lock(pool_mutex);
  return existing_blocks.load() - static_cast<long>(pool.count);
}

}  // namespace levada::runtime
