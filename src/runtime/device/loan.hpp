#pragma once

#include <memory>
#include <vector>

#include "runtime/device/mirror.hpp"

namespace levada::runtime::device {

/// The device arrays of one call. Each stands in the program as an array in the host's memory, its
/// shadow, which nothing touches unless the host needs the data. Results stay on the device too.
class Loan {
 public:
  explicit Loan(Gpu& gpu) : gpu_(gpu) {}

  /// The loan that this thread's next runs work under, or null.
  static Loan*& current();

  Gpu& gpu() const { return gpu_; }
  void add(std::span<char> shadow, Handle address);
  /// The mirror of a shadow or a result that holds `address`, or null.
  std::shared_ptr<Mirror> find(const void* address) const;

  /// What a run leaves behind: the buffers of its results, and where the host's own arguments are.
  void keep(std::shared_ptr<Mirror> result) { mirrors_.push_back(std::move(result)); }
  void note_host_argument(std::span<char> span) { host_arguments_.push_back(span); }
  bool is_host_argument(const char* address) const;

  /// Puts on the device what the host wrote to the shadows, and waits for all work.
  void settle();

 private:
  Gpu& gpu_;
  std::vector<std::shared_ptr<Mirror>> lent_;
  std::vector<std::shared_ptr<Mirror>> mirrors_;
  std::vector<std::span<char>> host_arguments_;
};

}  // namespace levada::runtime::device
