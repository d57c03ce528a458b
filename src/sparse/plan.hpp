#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "runtime/profile/work.hpp"
#include "sparse/engine.hpp"
#include "sparse/stored_matrix.hpp"

namespace levada::sparse {

/// A copy of a matrix, ready for many products on one target. Any thread may call.
class Plan {
 public:
  /// Throws `std::invalid_argument` if the matrix is malformed, and `DeviceError`.
  Plan(const Blocks& matrix, std::string target, DeviceOptions options);
  ~Plan();

  const Blocks& matrix() const { return plain_.matrix.blocks(); }
  const std::string& target() const { return target_; }

  // The first use of the transpose makes a second copy, so that it is as fast as the matrix.
  void apply(const Operands& operands, bool transposes) const;
  std::string explain(const Operands& operands, bool transposes) const;
  /// The flops of that product, and the bytes that it has to touch.
  runtime::profile::Work work_of(const Operands& operands, bool transposes) const;

  /// New values for the entries, in their first order.
  void update(const void* values);

 private:
  struct Side {
    Side(StoredMatrix stored, const Plan& plan);
    StoredMatrix matrix;
    std::unique_ptr<Engine> engine;
  };
  struct Locks {
    pid_t process = getpid();
    std::mutex transposing;
    /// An update holds it while it waits, or products that overlap would never let it in.
    std::mutex turnstile;
    std::shared_mutex values;
  };

  const Side& side(bool transposes) const;
  /// A forked child gets new ones, since the threads that held the old are not there.
  Locks& locks() const;
  std::shared_lock<std::shared_mutex> reading() const;

  std::string target_;
  DeviceOptions options_;
  Side plain_;
  mutable std::unique_ptr<Side> transposed_;
  mutable std::atomic<Locks*> locks_ = new Locks;
};

}  // namespace levada::sparse
