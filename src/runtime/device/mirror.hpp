#pragma once

#include <memory>
#include <vector>

#include "runtime/device/gpu.hpp"

namespace levada::runtime::device {

/// The elements of an array in the host's memory.
struct Strided {
  char* first;
  long item_bytes;
  std::vector<long> shape;
  std::vector<long> byte_strides;

  /// The bytes that it reaches. They are none if it is empty.
  std::span<char> span() const;
  bool has_gaps() const;
};

/// A stretch of the host's memory and its copy on a device, each of which may be out of date.
class Mirror {
 public:
  /// The host's copy is the current one.
  Mirror(Gpu& gpu, std::span<char> host);
  /// For another library's memory at `address`, which is the current copy.
  Mirror(Gpu& gpu, std::span<char> host, Handle address);

  /// Only these arrays are copied back. What lies between their elements may be read-only, or be
  /// another thread's.
  void limit_writes_to(std::vector<Strided> arrays) { writable_ = std::move(arrays); }

  std::span<char> host() const { return host_; }
  /// Whether `address` is within it, or at its end.
  bool holds(const void* address) const;
  bool is_only_on_device() const { return on_device_ && !on_host_; }
  bool is_on_device() const { return on_device_; }

  void forget() { on_host_ = on_device_ = false; }
  void bring_to_host(bool will_write);
  void bring_to_device(bool will_write);
  /// For when the device has the only current copy.
  void fetch_element(void* address, std::size_t bytes);
  /// The counterpart of an address of the host's, once it has been brought to the device.
  Place place_of(const void* address) const;
  /// Null for another library's memory.
  const Pool::Memory& memory() const { return memory_; }

  /// What staying on the device has cost since a kernel last gained by it.
  double rent = 0;

 private:
  void download();

  Gpu& gpu_;
  std::span<char> host_;
  std::optional<std::vector<Strided>> writable_;
  Pool::Memory memory_;
  Place start_;
  bool on_host_ = true;
  bool on_device_ = false;
};

}  // namespace levada::runtime::device
