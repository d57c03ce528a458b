// LAPACK spends far longer on getting started than on a matrix of order 2 or 3.

#include "python/small_matrices.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <utility>

namespace levada::python {
namespace {

using Complex = std::complex<double>;

// Within these, no product of pivots leaves the range of a double.
constexpr double kLeastScale = 1e-60;
constexpr double kMostScale = 1e60;
constexpr double kLeastRelativePivot = 1e-4;

double size_of(double x) { return std::abs(x); }
double size_of(Complex z) { return std::abs(z.real()) + std::abs(z.imag()); }
double conjugate(double x) { return x; }
Complex conjugate(Complex z) { return std::conj(z); }
double reciprocal(double x) { return 1 / x; }
Complex reciprocal(Complex z) { return std::conj(z) / std::norm(z); }

template <class T>
T& element(char* matrix, const long* steps, long row, long column) {
  return *reinterpret_cast<T*>(matrix + row * steps[0] + column * steps[1]);
}

template <class T, int N>
struct Square {
  std::array<std::array<T, N>, N> a;
  double scale = 0;

  Square(char* matrix, const long* steps) {
    for (int i = 0; i < N; ++i) {
      for (int j = 0; j < N; ++j) scale += size_of(a[i][j] = element<T>(matrix, steps, i, j));
    }
  }
  bool is_safe_pivot(double size) const {
    return scale > kLeastScale && scale < kMostScale && size > scale * kLeastRelativePivot;
  }
};

/// Gaussian elimination with partial pivoting.
template <class T, int N>
struct Lu : Square<T, N> {
  using Square<T, N>::Square;
  using Square<T, N>::a;
  std::array<int, N> rows;
  std::array<T, N> inverse_pivots;
  T determinant = 1;

  bool factor() {
    for (int i = 0; i < N; ++i) rows[i] = i;
    for (int k = 0; k < N; ++k) {
      for (int i = k + 1; i < N; ++i) {
        if (size_of(a[i][k]) <= size_of(a[k][k])) continue;
        std::swap(a[i], a[k]);
        std::swap(rows[i], rows[k]);
        determinant = -determinant;
      }
      if (!this->is_safe_pivot(size_of(a[k][k]))) return false;
      determinant *= a[k][k];
      inverse_pivots[k] = reciprocal(a[k][k]);
      for (int i = k + 1; i < N; ++i) {
        a[i][k] *= inverse_pivots[k];
        for (int j = k + 1; j < N; ++j) a[i][j] -= a[i][k] * a[k][j];
      }
    }
    return true;
  }

  /// Writes one column of the result. Returns whether it is finite.
  template <class RightSide>
  bool solve(RightSide right_side, char* result, const long* steps, long column) const {
    std::array<T, N> x;
    for (int i = 0; i < N; ++i) {
      x[i] = right_side(rows[i]);
      for (int j = 0; j < i; ++j) x[i] -= a[i][j] * x[j];
    }
    for (int i = N - 1; i >= 0; --i) {
      for (int j = i + 1; j < N; ++j) x[i] -= a[i][j] * x[j];
      element<T>(result, steps, i, column) = x[i] *= inverse_pivots[i];
    }
    return std::isfinite(size_of(x[0]));  // it depends on all the others
  }
};

template <class T, int N>
bool det(char* const* operands, const long*, const long* steps) {
  Lu<T, N> lu(operands[0], steps);
  if (!lu.factor()) return false;
  *reinterpret_cast<T*>(operands[1]) = lu.determinant;
  return true;
}

template <class T, int N>
bool slogdet(char* const* operands, const long*, const long* steps) {
  Lu<T, N> lu(operands[0], steps);
  if (!lu.factor()) return false;
  const double size = std::abs(lu.determinant);
  *reinterpret_cast<T*>(operands[1]) = lu.determinant / size;
  *reinterpret_cast<double*>(operands[2]) = std::log(size);
  return true;
}

template <class T, int N>
bool inv(char* const* operands, const long*, const long* steps) {
  Lu<T, N> lu(operands[0], steps);
  if (!lu.factor()) return false;
  for (int column = 0; column < N; ++column) {
    lu.solve([&](int row) { return T(row == column); }, operands[1], steps + 2, column);
  }
  return true;
}

template <class T, int N>
bool solve(char* const* operands, const long* extents, const long* steps) {
  Lu<T, N> lu(operands[0], steps);
  if (!lu.factor()) return false;
  for (long column = 0; column < extents[1]; ++column) {
    const auto right = [&](int row) { return element<T>(operands[1], steps + 2, row, column); };
    if (!lu.solve(right, operands[2], steps + 4, column)) return false;
  }
  return true;
}

template <class T, int N>
bool cholesky_lo(char* const* operands, const long*, const long* steps) {
  Square<T, N> square(operands[0], steps);
  auto& a = square.a;
  for (int j = 0; j < N; ++j) {
    for (int i = j; i < N; ++i) {
      for (int k = 0; k < j; ++k) a[i][j] -= a[i][k] * conjugate(a[j][k]);
    }
    if (!square.is_safe_pivot(std::real(a[j][j]))) return false;
    const double root = std::sqrt(std::real(a[j][j]));
    for (int i = 0; i < N; ++i) {
      a[i][j] = i < j ? T(0) : i == j ? T(root) : a[i][j] / root;
      element<T>(operands[1], steps + 2, i, j) = a[i][j];
    }
  }
  return true;
}

template <class T, int N>
MatrixKernel* named(std::string_view gufunc) {
  constexpr std::pair<std::string_view, MatrixKernel*> kKernels[] = {
      {"det", det<T, N>},     {"slogdet", slogdet<T, N>},         {"inv", inv<T, N>},
      {"solve", solve<T, N>}, {"cholesky_lo", cholesky_lo<T, N>},
  };
  for (const auto& [name, kernel] : kKernels) {
    if (name == gufunc) return kernel;
  }
  return nullptr;
}

template <class T>
MatrixKernel* of_order(std::string_view gufunc, long order) {
  constexpr std::array kOrders{named<T, 1>, named<T, 2>, named<T, 3>, named<T, 4>};
  return order >= 1 && order <= std::ssize(kOrders) ? kOrders[order - 1](gufunc) : nullptr;
}

}  // namespace

MatrixKernel* small_kernel(std::string_view gufunc, bool is_complex, long order) {
  return is_complex ? of_order<Complex>(gufunc, order) : of_order<double>(gufunc, order);
}

}  // namespace levada::python
