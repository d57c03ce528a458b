#pragma once

#include <optional>

#include "runtime/blas.hpp"
#include "runtime/matrix.hpp"

// Blocked factorizations on Levada's own threads, for `double` and `std::complex<double>`. LAPACK's
// threads would fight ours for the cores.
//
// Each returns false, and leaves its result undefined, if memory has run out, or if the matrix is
// not finite or so near to failing that rounding decides whether it does.
namespace levada::runtime {

/// The routines for one type, with Fortran's conventions. They run on the calling thread.
struct Lapack {
  using Getrf = void(const int* m, const int* n, void* a, const int* lda, int* pivots, int* info);
  using Potrf = void(const char* triangle, const int* n, void* a, const int* lda, int* info);
  using Trsm = void(const char* side, const char* triangle, const char* transpose,
                    const char* diagonal, const int* m, const int* n, const void* alpha,
                    const void* a, const int* lda, void* b, const int* ldb);

  Getrf* getrf;
  Potrf* potrf;
  Trsm* trsm;
  Blas::Gemm* gemm;
  Blas::Syrk* herk;  ///< `syrk`, for real numbers.
};

/// Solves `a @ x = b` by elimination with row pivoting. Without `b`, `x` is the inverse.
template <class T>
bool solve(const Lapack& lapack, const Matrix<T>& a, const std::optional<Matrix<T>>& b,
           const Matrix<T>& x);

/// Makes `factor` upper triangular, with `factor.conj().T @ factor == a`. Reads only the upper
/// triangle of `a`. For the lower factor, transpose both.
template <class T>
bool cholesky(const Lapack& lapack, const Matrix<T>& a, const Matrix<T>& factor);

}  // namespace levada::runtime
