#include "python/large_matrices.hpp"

#include <complex>
#include <exception>

#include "python/scipy_blas.hpp"
#include "runtime/factorize.hpp"

namespace levada::python {
namespace {

using runtime::Lapack;
using runtime::Matrix;

constexpr long kLeastOrder = 96;

/// The operands of one of the gufuncs below, all of which are matrices with the same rows.
template <class T>
struct Operands {
  char* const* addresses;
  const long* extents;
  const long* steps;

  Matrix<T> matrix(long operand, long columns) const {
    constexpr long kBytes = sizeof(T);
    return {reinterpret_cast<T*>(addresses[operand]), extents[0], columns,
            steps[2 * operand] / kBytes, steps[2 * operand + 1] / kBytes};
  }
  Matrix<T> square(long operand) const { return matrix(operand, extents[0]); }

  bool solve(const Lapack& lapack) const {
    return runtime::solve<T>(lapack, square(0), matrix(1, extents[1]), matrix(2, extents[1]));
  }
  bool invert(const Lapack& lapack) const {
    return runtime::solve<T>(lapack, square(0), std::nullopt, square(1));
  }
  bool upper_factor(const Lapack& lapack) const {
    return runtime::cholesky(lapack, square(0), square(1));
  }
  bool lower_factor(const Lapack& lapack) const {
    return runtime::cholesky(lapack, square(0).transposed(), square(1).transposed());
  }
};

template <class T, bool (Operands<T>::*method)(const Lapack&) const>
bool run(char* const* addresses, const long* extents, const long* steps) try {
  const Lapack& lapack = scipy_lapack(!std::is_same_v<T, double>);
  const runtime::SingleThreadedBlas hold(scipy_blas());
  return (Operands<T>{addresses, extents, steps}.*method)(lapack);
} catch (const std::exception&) {
  return false;  // SciPy could not be imported, and NumPy's own loop does without it.
}

template <class T>
MatrixKernel* kernel_for(std::string_view gufunc) {
  if (gufunc == "solve") return run<T, &Operands<T>::solve>;
  if (gufunc == "inv") return run<T, &Operands<T>::invert>;
  if (gufunc == "cholesky_up") return run<T, &Operands<T>::upper_factor>;
  if (gufunc == "cholesky_lo") return run<T, &Operands<T>::lower_factor>;
  return nullptr;
}

}  // namespace

MatrixKernel* large_kernel(std::string_view gufunc, bool is_complex, long order) {
  if (order < kLeastOrder) return nullptr;
  return is_complex ? kernel_for<std::complex<double>>(gufunc) : kernel_for<double>(gufunc);
}

}  // namespace levada::python
