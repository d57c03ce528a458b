#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>

#include "runtime/device/adapter.hpp"

namespace levada::runtime::device {

/// Keeps released device memory for reuse, up to a quarter of the device's. All work is on one
/// stream, so memory may be handed out again while kernels that use it are still queued.
class Pool {
 public:
  struct Allocation {
    Handle handle;
    std::size_t capacity;
    /// Another library has seen it, and may have work on it in a stream of its own.
    bool is_shared = false;
  };
  /// Goes back to the pool with its last copy.
  using Memory = std::shared_ptr<Allocation>;

  explicit Pool(Adapter& adapter);

  /// Throws `DeviceError` if there is no room even once the pool is empty.
  Memory take(std::size_t bytes);

 private:
  void give_back(const Allocation& allocation) noexcept;
  void shrink_to(std::size_t bytes) noexcept;

  Adapter& adapter_;
  pid_t process_;
  std::mutex mutex_;
  std::multimap<std::size_t, Allocation> idle_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace levada::runtime::device
