#include "runtime/product.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <complex>
#include <mutex>
#include <random>
#include <set>
#include <vector>

#include "machine/cpu.hpp"
#include "openmp_threads.hpp"
#include "runtime/buffers.hpp"
#include "runtime/host.hpp"
#include "runtime/kernels/kernels.hpp"

// `WideVectors` passes vectors that this file's instruction set lacks.
#pragma GCC diagnostic ignored "-Wpsabi"
#include "runtime/kernels/panels.hpp"

namespace levada::runtime {
namespace {

struct BlasCall {
  int m, n, k;
  const void* a;
  const void* b;
  int threads;

  auto operator<=>(const BlasCall&) const = default;
};

std::atomic<int> blas_threads;
std::mutex calls_mutex;
std::multiset<BlasCall> calls;

void record(BlasCall call) {
  const std::lock_guard lock(calls_mutex);
  calls.insert(call);
}

// The reference BLAS, with its checks on arguments.
template <class T>
void gemm(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
          const int* k, const void* alpha, const void* a, const int* lda, const void* b,
          const int* ldb, const void* beta, void* c, const int* ldc) {
  const bool a_turned = *transpose_a == 'T';
  const bool b_turned = *transpose_b == 'T';
  ASSERT_GE(*lda, a_turned ? *k : *m);
  ASSERT_GE(*ldb, b_turned ? *n : *k);
  ASSERT_GE(*ldc, *m);
  record({*m, *n, *k, a, b, blas_threads});
  const T scale = *static_cast<const T*>(beta);
  for (long i = 0; i < *m; ++i) {
    for (long j = 0; j < *n; ++j) {
      T sum = 0;
      for (long l = 0; l < *k; ++l) {
        sum += static_cast<const T*>(a)[a_turned ? l + i * *lda : i + l * *lda] *
               static_cast<const T*>(b)[b_turned ? j + l * *ldb : l + j * *ldb];
      }
      T& out = static_cast<T*>(c)[i + j * *ldc];
      out = *static_cast<const T*>(alpha) * sum + (scale == T(0) ? T(0) : scale * out);
    }
  }
}

// y's transpose is x's times the matrix's.
template <class T>
void gemv(const char* transpose, const int* m, const int* n, const void* alpha, const void* a,
          const int* lda, const void* x, const int* incx, const void* beta, void* y,
          const int* incy) {
  const bool turned = *transpose == 'T';
  const int one = 1;
  gemm<T>("N", turned ? "N" : "T", &one, turned ? n : m, turned ? m : n, alpha, x, incx, a, lda,
          beta, y, incy);
}

// Leaves the upper triangle alone.
template <class T>
void syrk(const char* triangle, const char* transpose, const int* n, const int* k,
          const void* alpha, const void* a, const int* lda, const void* beta, void* c,
          const int* ldc) {
  ASSERT_EQ(*triangle, 'L');
  const bool turned = *transpose == 'T';
  const int one = 1;
  for (int j = 0; j < *n; ++j) {
    const int height = *n - j;
    const T* rows = static_cast<const T*>(a) + (turned ? j * *lda : j);
    gemm<T>(transpose, turned ? "N" : "T", &height, &one, k, alpha, rows, lda, rows, lda, beta,
            static_cast<T*>(c) + j + j * *ldc, ldc);
  }
}

/// Products of this type go to BLAS whatever their shape.
using Complex = std::complex<double>;

constexpr int kAdds = LEVADA_ACCUMULATE;

enum class Layout { Rows, Columns, PaddedRows, Strided, Reversed, Broadcast };

template <class T>
struct Operand {
  Operand(long rows, long columns, Layout layout) : elements(8 * (rows + 1) * (columns + 1)) {
    std::mt19937 random(rows * 1000 + columns);
    for (T& element : elements) element = T(static_cast<short>(random() % 7 - 3));
    const std::pair<long, long> strides[] = {{columns, 1},     {1, rows},      {columns + 3, 1},
                                             {3 * columns, 2}, {-columns, -1}, {0, 1}};
    const auto [row_stride, column_stride] = strides[static_cast<int>(layout)];
    matrix = {&elements[elements.size() / 2], row_stride, column_stride};
  }
  std::size_t position(long row, long column) const {
    return elements.size() / 2 + row * matrix.row_stride + column * matrix.column_stride;
  }

  std::vector<T> elements;
  levada_matrix matrix;
};

class Products : public testing::Test, public Host {
 protected:
  Products() {
    calls.clear();
    blas_threads = 7;
    set_openmp_threads(2);
  }
  void TearDown() override {
    EXPECT_EQ(blas_threads, 7);
    EXPECT_EQ(live_buffers(), live_at_start_);
  }
  const Blas* blas() override { return has_blas_ ? &blas_ : nullptr; }
  bool interrupted() override { return false; }

  // Small whole numbers make every order of summing exact. Gaps in the result must stay untouched.
  template <class T>
  void check(int type, long m, long n, long k, std::array<Layout, 3> layouts) {
    Operand<T> result(m, n, layouts[0]);
    const Operand<T> left(m, k, layouts[1]);
    const Operand<T> right(k, n, layouts[2]);
    std::vector<T> expected = result.elements;
    for (long i = 0; i < m; ++i) {
      for (long j = 0; j < n; ++j) {
        T& sum = expected[result.position(i, j)];
        if ((type & LEVADA_ACCUMULATE) == 0) sum = 0;
        for (long l = 0; l < k; ++l) {
          sum += left.elements[left.position(i, l)] * right.elements[right.position(l, j)];
        }
      }
    }
    if (kernel_ != nullptr) {
      kernel_({m, n, k, result.matrix, left.matrix, right.matrix, (type & LEVADA_ACCUMULATE) != 0,
               m % 2 == 0});
    } else {
      ASSERT_EQ(product(&runtime_, type, m, n, k, &result.matrix, &left.matrix, &right.matrix), 0);
    }
    ASSERT_TRUE(result.elements == expected)
        << m << " x " << n << " x " << k << " in " << testing::PrintToString(layouts);
  }

  template <class T>
  void check_at_random(int type, std::vector<long> extents, int turns) {
    std::mt19937 random(type);
    const auto extent = [&] { return extents[random() % extents.size()]; };
    const auto layout = [&](unsigned choices) { return static_cast<Layout>(random() % choices); };
    while (turns-- > 0) {
      check<T>(type, extent(), extent(), extent(), {layout(5), layout(6), layout(6)});
    }
  }

  Blas blas_{
      .gemm = {gemm<float>, gemm<double>, gemm<std::complex<float>>, gemm<std::complex<double>>},
      .gemv = {gemv<float>, gemv<double>, gemv<std::complex<float>>, gemv<std::complex<double>>},
      .syrk = {syrk<float>, syrk<double>, syrk<std::complex<float>>, syrk<std::complex<double>>},
      .get_threads = [] { return blas_threads.load(); },
      .set_threads = [](int count) { blas_threads = count; },
  };
  void (*kernel_)(const kernels::Job&) = nullptr;  ///< If set, `check` calls it directly.
  bool has_blas_ = true;
  int signalled_ = 0;
  levada_runtime runtime_ = make_runtime(*this, signalled_);
  long live_at_start_ = live_buffers();
};

TEST_F(Products, AreRightInEveryTypeAndLayout) {
  check_at_random<double>(LEVADA_FLOAT64, {0, 1, 1, 2, 3, 7}, 5000);
  check_at_random<float>(LEVADA_FLOAT32, {1, 4, 33}, 100);
  check_at_random<std::complex<float>>(LEVADA_COMPLEX64, {0, 1, 2, 5}, 200);
  check_at_random<Complex>(LEVADA_COMPLEX128, {0, 1, 1, 2, 3, 7}, 3000);
  check_at_random<int>(LEVADA_INT32, {0, 1, 4, 33}, 50);
  check_at_random<long>(LEVADA_INT64, {0, 1, 4, 33}, 50);
}

TEST_F(Products, AreRightInEveryInstructionSet) {
  std::vector<const kernels::Routines*> sets{&kernels::kPortable};
#if defined(__x86_64__)
  if (machine::vector_bytes() >= 32 && machine::has_fma()) sets.push_back(&kernels::kAvx2);
  if (__builtin_cpu_supports("avx512dq")) sets.push_back(&kernels::kAvx512);
#endif
  const std::vector<long> extents{1, 2, 3, 7, 8, 15, 17, 24, 50};
  for (const kernels::Routines* routines : sets) {
    for (const int adds : {0, kAdds}) {
      kernel_ = routines->float32;
      check_at_random<float>(LEVADA_FLOAT32 + adds, extents, 40);
      kernel_ = routines->int32;
      check_at_random<int>(LEVADA_INT32 + adds, extents, 20);
      kernel_ = routines->int64;
      check_at_random<long>(LEVADA_INT64 + adds, extents, 20);
      kernel_ = routines->float64;
      check_at_random<double>(LEVADA_FLOAT64 + adds, extents, 40);
    }
    check<double>(LEVADA_FLOAT64, 261, 27, 131, {Layout::Rows, Layout::Columns, Layout::Rows});
  }
}

/// The sizes of AVX-512, in whatever instructions the compiler has.
struct WideVectors {
  static constexpr int kVectorBytes = 64;
  static constexpr int kRegisters = 32;
};

TEST_F(Products, AreRightByPanels) {
  using Wide = kernels::Panels<WideVectors, float>;
  std::vector<kernels::PanelRoutine> routines{kernels::kPortable.float32_by_panels,
                                              {Wide::kShape, Wide::multiply}};
#if defined(__x86_64__)
  if (machine::vector_bytes() >= 32 && machine::has_fma())
    routines.push_back(kernels::kAvx2.float32_by_panels);
  if (__builtin_cpu_supports("avx512dq")) routines.push_back(kernels::kAvx512.float32_by_panels);
#endif
  for (const auto& [shape, multiply] : routines) {
    kernel_ = multiply;
    for (const int type : {LEVADA_FLOAT32 + 0, LEVADA_FLOAT32 + kAdds}) {
      for (long rows = 1; rows <= 2 * shape.rows + 1; ++rows) {
        const long width = shape.lanes * (1 + rows % (shape.width / shape.lanes));
        check<float>(type, rows, width, rows + 3, {Layout::PaddedRows, Layout::Rows, Layout::Rows});
      }
      for (const Layout right :
           {Layout::Rows, Layout::Columns, Layout::Strided, Layout::Reversed}) {
        check<float>(type, 7, shape.width + 5, shape.depth + 7,
                     {Layout::Rows, Layout::Columns, right});
        check<float>(type, 263, 3, 5, {Layout::PaddedRows, Layout::Broadcast, right});
      }
    }
  }
  kernel_ = nullptr;
  check_at_random<double>(LEVADA_FLOAT64 + int{LEVADA_BY_OWN_KERNELS}, {1, 8, 17, 40, 70}, 100);
}

TEST_F(Products, CutLongSumsIntoStretches) {
  const std::array layouts{Layout::Strided, Layout::Columns, Layout::Rows};
  check<double>(LEVADA_FLOAT64 + kAdds, 3, 5, 15001, layouts);
  check<Complex>(LEVADA_COMPLEX128, 3, 5, 15001, layouts);
  EXPECT_EQ(calls.size(), 4U);
}

TEST_F(Products, AddToTheResultIfAsked) {
  check_at_random<double>(LEVADA_FLOAT64 + kAdds, {0, 1, 2, 3, 7}, 1000);
  check_at_random<float>(LEVADA_FLOAT32 + kAdds, {1, 33, 150}, 12);
  check_at_random<Complex>(LEVADA_COMPLEX128 + kAdds, {0, 1, 2, 3, 7}, 1000);
}

TEST_F(Products, ArePackedASlabAtATime) {
  check<Complex>(LEVADA_COMPLEX128, 3, 2, 1200,
                 {Layout::Strided, Layout::Reversed, Layout::Broadcast});
  EXPECT_EQ(calls.size(), 3U);
}

TEST_F(Products, ThatAreThinReadFewRowsAtATime) {
  check<Complex>(LEVADA_COMPLEX128, 2, 1100, 150, {Layout::Rows, Layout::Rows, Layout::Rows});
  ASSERT_FALSE(calls.empty());
  for (const BlasCall& call : calls) EXPECT_LE(call.k, 64);
}

TEST_F(Products, KeepWithinTheSizesThatBlasTakes) {
  blas_.largest_size = 32;
  check_at_random<Complex>(LEVADA_COMPLEX128, {1, 3, 32, 75}, 40);
  for (const BlasCall& call : calls) EXPECT_LE(std::max({call.m, call.n, call.k}), 32);
}

TEST_F(Products, UseTransposedOperandsInPlace) {
  Operand<Complex> result(4, 5, Layout::Columns);
  const Operand<Complex> left(4, 6, Layout::PaddedRows);
  const Operand<Complex> right(6, 5, Layout::Columns);
  product(&runtime_, LEVADA_COMPLEX128, 4, 5, 6, &result.matrix, &left.matrix, &right.matrix);
  ASSERT_EQ(calls.size(), 1U);
  EXPECT_EQ(calls.begin()->a, left.matrix.data);
  EXPECT_EQ(calls.begin()->b, right.matrix.data);
}

TEST_F(Products, HaveTheSameTilesOnAnyNumberOfThreadsAndHoldBlasToOne) {
  std::set<std::multiset<std::array<int, 3>>> tilings;
  for (const int threads : {1, 3}) {
    set_openmp_threads(threads);
    calls.clear();
    check<Complex>(LEVADA_COMPLEX128, 4100, 9, 30, {Layout::Rows, Layout::Rows, Layout::Rows});
    std::multiset<std::array<int, 3>> tiles;
    for (const BlasCall& call : calls) {
      EXPECT_EQ(call.threads, 1);
      tiles.insert({call.m, call.n, call.k});
    }
    EXPECT_GT(tiles.size(), 1U);
    tilings.insert(tiles);
  }
  EXPECT_EQ(tilings.size(), 1U);
}

TEST_F(Products, RestoreBlasWhenTheLastOneEnds) {
  auto first = std::make_unique<SingleThreadedBlas>(blas_);
  const SingleThreadedBlas second(blas_);
  first.reset();
  EXPECT_EQ(blas_threads, 1);
}

TEST_F(Products, NeedBlasOnlyForWhatTheKernelsDoNotSuit) {
  has_blas_ = false;
  check<Complex>(LEVADA_COMPLEX128, 2, 3, 0, {Layout::Strided, Layout::Rows, Layout::Rows});
  check<double>(LEVADA_FLOAT64, 300, 10, 90, {Layout::Rows, Layout::Rows, Layout::Rows});
  const Operand<Complex> any(2, 2, Layout::Rows);
  EXPECT_EQ(product(&runtime_, LEVADA_COMPLEX128, 2, 2, 2, &any.matrix, &any.matrix, &any.matrix),
            LEVADA_HOST_ERROR);
}

}  // namespace
}  // namespace levada::runtime
