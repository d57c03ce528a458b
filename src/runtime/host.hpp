#pragma once

#include "runtime/abi.h"
#include "runtime/blas.hpp"
#include "runtime/threads.hpp"

namespace levada::runtime {
namespace profile {
class Recorder;
}

/// What the program that calls compiled code supplies. Any thread of the call may ask.
class Host {
 public:
  /// Asked at every product, so loaded on first need. Null gives LEVADA_HOST_ERROR.
  virtual const Blas* blas() = 0;
  /// Whether the call should stop. Asked only while `*signalled` is set.
  virtual bool interrupted() = 0;
  /// As in `levada_runtime`. Its kernels are compiled on first need, which the runtime cannot do.
  virtual int sparse_product(long /*count*/, const levada_matrix& /*result*/,
                             const levada_sparse_matrix& /*left*/, const levada_matrix& /*right*/) {
    return LEVADA_HOST_ERROR;
  }

  /// Where it is set, only complex products go to `blas`.
  bool prefers_own_kernels = false;
  HeldTeam team;
  profile::Recorder* recorder = nullptr;

 protected:
  ~Host() = default;
};

/// For a program that has no BLAS, no compiler and no way to be interrupted.
class BareHost final : public Host {
 public:
  BareHost() { prefers_own_kernels = true; }

  const Blas* blas() override { return nullptr; }
  bool interrupted() override { return false; }
};

inline constexpr int kNeverSignalled = 0;

/// The table for one call. `host` and `signalled` must last as long as the call does.
levada_runtime make_runtime(Host& host, const volatile int& signalled = kNeverSignalled);

/// For a program that has regions.
void record_regions(levada_runtime& runtime, profile::Recorder& recorder);

inline Host& host_of(const levada_runtime* runtime) { return *static_cast<Host*>(runtime->host); }

}  // namespace levada::runtime
