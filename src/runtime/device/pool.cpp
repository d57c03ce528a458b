#include "runtime/device/pool.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <bit>

#include "support/error.hpp"

namespace levada::runtime::device {
namespace {

/// In eight steps to each doubling.
std::size_t capacity_for(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 512);
  return std::max<std::size_t>((bytes + step - 1) / step, 1) * step;
}

}  // namespace

Pool::Pool(Adapter& adapter) : adapter_(adapter), process_(getpid()) {}

Pool::Memory Pool::take(std::size_t bytes) {
  Allocation taken{0, capacity_for(bytes)};
  const std::lock_guard lock(mutex_);
  if (const auto found = idle_.find(taken.capacity); found != idle_.end()) {
    if (found->second.is_shared) {
      dynamic_cast<SharingAdapter&>(adapter_).finish_all_streams();
      for (auto& [capacity, allocation] : idle_) allocation.is_shared = false;
    }
    taken = found->second;
    idle_bytes_ -= taken.capacity;
    idle_.erase(found);
  } else if ((taken.handle = adapter_.allocate(taken.capacity)) == 0) {
    shrink_to(0);
    taken.handle = adapter_.allocate(taken.capacity);
  }
  if (taken.handle == 0) {
    const Capabilities& device = adapter_.capabilities();
    throw DeviceError(
        fmt::format("{} is out of memory: it cannot supply {} bytes more, and has {} in all",
                    device.name, bytes, device.memory_bytes));
  }
  return {new Allocation(taken), [this](const Allocation* allocation) {
            give_back(*allocation);
            delete allocation;
          }};
}

void Pool::give_back(const Allocation& allocation) noexcept {
  if (getpid() != process_) return;  // no driver survives a fork
  const std::lock_guard lock(mutex_);
  idle_.emplace(allocation.capacity, allocation);
  idle_bytes_ += allocation.capacity;
  shrink_to(adapter_.capabilities().memory_bytes / 4);
}

void Pool::shrink_to(std::size_t bytes) noexcept {
  while (idle_bytes_ > bytes) {
    const auto largest = std::prev(idle_.end());
    adapter_.free(largest->second.handle);
    idle_bytes_ -= largest->first;
    idle_.erase(largest);
  }
}

}  // namespace levada::runtime::device
