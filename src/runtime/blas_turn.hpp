#pragma once

namespace levada::runtime {

/// Lasts for one call of BLAS or LAPACK, and first waits while too many threads are in one.
/// OpenBLAS has work buffers for a fixed number of callers, past which it warns and may crash.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn();
};

}  // namespace levada::runtime
