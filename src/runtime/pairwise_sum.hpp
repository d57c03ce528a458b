#pragma once

namespace levada::runtime {

/// The sum of `count` numbers that lie `stride` elements apart, added in the order that NumPy adds
/// them in.
template <class Real>
Real pairwise_sum(const Real* data, long count, long stride);

}  // namespace levada::runtime
