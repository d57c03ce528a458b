#pragma once

#include <array>
#include <limits>

namespace levada::runtime {

/// A BLAS with Fortran's conventions and 32-bit sizes.
struct Blas {
  using Gemm = void(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
                    const int* k, const void* alpha, const void* a, const int* lda, const void* b,
                    const int* ldb, const void* beta, void* c, const int* ldc);
  using Gemv = void(const char* transpose, const int* m, const int* n, const void* alpha,
                    const void* a, const int* lda, const void* x, const int* incx, const void* beta,
                    void* y, const int* incy);
  using Syrk = void(const char* triangle, const char* transpose, const int* n, const int* k,
                    const void* alpha, const void* a, const int* lda, const void* beta, void* c,
                    const int* ldc);

  /// Indexed by LEVADA_FLOAT32 and its siblings.
  std::array<Gemm*, 4> gemm{};
  std::array<Gemv*, 4> gemv{};
  std::array<Syrk*, 4> syrk{};
  /// Both null if the library has no threads of its own that we know how to limit.
  int (*get_threads)() = nullptr;
  void (*set_threads)(int) = nullptr;
  /// The most that an extent or a stride may be.
  long largest_size = std::numeric_limits<int>::max();
};

/// Fills in `get_threads` and `set_threads` from the BLAS that the library with `function` uses.
void find_thread_controls(Blas& blas, void* function);

/// Holds a BLAS to one thread for as long as any of these exists.
class SingleThreadedBlas {
 public:
  explicit SingleThreadedBlas(const Blas& blas);
  SingleThreadedBlas(const SingleThreadedBlas&) = delete;
  SingleThreadedBlas& operator=(const SingleThreadedBlas&) = delete;
  ~SingleThreadedBlas();

 private:
  const Blas& blas_;
};

}  // namespace levada::runtime
