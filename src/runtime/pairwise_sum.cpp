#include "runtime/pairwise_sum.hpp"

#include <array>

namespace levada::runtime {

template <class Real>
Real pairwise_sum(const Real* data, long count, long stride) {
  constexpr long kLanes = 8;
  constexpr long kLargestBlock = 128;
  if (count > kLargestBlock) {
    const long half = count / 2 / kLanes * kLanes;
    return pairwise_sum(data, half, stride) +
           pairwise_sum(data + half * stride, count - half, stride);
  }
  std::array<Real, kLanes> lanes{};
  const long whole = count / kLanes * kLanes;
  for (long start = 0; start < whole; start += kLanes) {
    for (long lane = 0; lane < kLanes; ++lane) lanes[lane] += data[(start + lane) * stride];
  }
  Real sum = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) +
             ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
  for (long rest = whole; rest < count; ++rest) sum += data[rest * stride];
  return sum;
}

template float pairwise_sum(const float*, long, long);
template double pairwise_sum(const double*, long, long);

}  // namespace levada::runtime
