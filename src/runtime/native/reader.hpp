#pragma once

#include <sys/uio.h>

#include <array>

namespace levada::runtime::native {

/// Copies ranges of the user's memory to ours. A careful one has the kernel do it, which reports
/// an unreadable byte where a load would crash.
class Reader {
 public:
  explicit Reader(bool is_careful) : is_careful_(is_careful) {}

  /// The copy may wait until `finish`.
  void copy(void* to, long from, long bytes);
  /// Whether all was copied.
  bool finish();

 private:
  static constexpr int kBatch = 64;

  std::array<iovec, kBatch> targets_;
  std::array<iovec, kBatch> sources_;
  int count_ = 0;
  long bytes_ = 0;
  bool is_careful_;
  bool has_failed_ = false;
};

}  // namespace levada::runtime::native
