#include "sparse/dense.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/matrix.hpp"

namespace levada::sparse {
namespace {

constexpr long kElementsInTask = 1 << 15;
/// So many rows of a column-major operand are turned at a time, within the first cache.
constexpr long kStrip = 16;

struct HalfBits {
  std::uint16_t bits;

  explicit operator float() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t rest = (bits & 0x7fffU) << 13;
    const bool is_finite = (bits & 0x7c00U) != 0x7c00U;
    // The product moves the exponent, and so makes a subnormal number normal.
    const float size = is_finite ? std::bit_cast<float>(rest) * 0x1p112F
                                 : std::bit_cast<float>(rest | 0x7f800000U);
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) | sign);
  }
};

template <class Visit>
void for_each_element(long rows, long count, bool is_row_major, const Visit& shared) {
  const long step = (kElementsInTask / std::max(count, 1L) / kStrip + 1) * kStrip;
  runtime::run_tasks(std::max((rows + step - 1) / step, 1L), [=](long task) {
    const Visit visit = shared;  // in registers, where no store can change it
    const long end = std::min(rows, (task + 1) * step);
    const long columns = count;
    for (long row = task * step; is_row_major && row < end; ++row) {
      for (long column = 0; column < columns; ++column) visit(row, column);
    }
    for (long top = task * step; !is_row_major && top < end; top += kStrip) {
      for (long column = 0; column < columns; ++column) {
        for (long row = top; row < std::min(top + kStrip, end); ++row) visit(row, column);
      }
    }
    return 0;
  });
}

bool is_row_major(const Dense& dense, long count) {
  return count > 1 && std::abs(dense.column_stride) <= std::abs(dense.row_stride);
}

template <class From, class To = From>
void pack_as(const Dense& from, long rows, long count, void* to, long stride) {
  for_each_element(
      rows, count, is_row_major(from, count), [from, to, stride](long row, long column) {
        static_cast<To*>(to)[row * stride + column] = static_cast<To>(static_cast<const From*>(
            from.data)[row * from.row_stride + column * from.column_stride]);
      });
}

template <class T, class Factor>
void scale_as(const Dense& y, long rows, long count, Factor beta) {
  for_each_element(rows, count, is_row_major(y, count), [y, beta](long row, long column) {
    T& element = static_cast<T*>(y.data)[row * y.row_stride + column * y.column_stride];
    element = beta == Factor{} ? T{} : element * beta;
  });
}

template <class Real>
void scale_parts(bool is_pair, const Dense& y, long rows, long count, std::complex<Real> beta) {
  if (!is_pair) return scale_as<Real>(y, rows, count, beta.real());
  if (beta.imag() == 0) return scale_as<std::complex<Real>>(y, rows, count, beta.real());
  scale_as<std::complex<Real>>(y, rows, count, beta);
}

}  // namespace

void pack(Type type, const Dense& from, long rows, long count, void* to, long stride) {
  switch (type) {
    case Type::Float16:
      return pack_as<HalfBits, float>(from, rows, count, to, stride);
    case Type::Float32:
      return pack_as<float>(from, rows, count, to, stride);
    case Type::Float64:
      return pack_as<double>(from, rows, count, to, stride);
    case Type::Complex64:
      return pack_as<std::complex<float>>(from, rows, count, to, stride);
    case Type::Complex128:
      return pack_as<std::complex<double>>(from, rows, count, to, stride);
  }
}

void scale(Type type, const Dense& y, long rows, long count, std::complex<double> beta) {
  if (beta == 1.0) return;
  if (type == Type::Float32 || type == Type::Complex64)
    return scale_parts(is_complex(type), y, rows, count, std::complex<float>(beta));
  scale_parts(is_complex(type), y, rows, count, beta);
}

}  // namespace levada::sparse
