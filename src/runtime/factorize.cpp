#include "runtime/factorize.hpp"

#include <cmath>
#include <complex>
#include <limits>

#include "machine/cpu.hpp"
#include "runtime/blas_turn.hpp"

namespace levada::runtime {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr int kDeclined = -1;

/// Wide panels make the updates efficient, and narrow ones leave more to share out.
long panel_width(long order) { return std::clamp(order / 192 * 16, 32L, 192L); }

/// A few pieces for each processor, but none so narrow that repacking the other operand shows.
long piece_width(long columns, long panel) {
  static const long processors = machine::processor_count();
  return std::max(panel, (columns / (3 * processors) + 7) / 8 * 8);
}

/// Runs `task(first, last)`, which may call BLAS, on the pieces of a range of columns, and says
/// whether all succeeded.
template <class Task>
bool for_pieces(long begin, long end, long width, Task task) {
  return run_tasks((end - begin + width - 1) / width, [&](long piece) {
           const BlasTurn turn;
           const long first = begin + piece * width;
           return task(first, std::min(first + width, end)) ? 0 : kDeclined;
         }) == 0;
}

/// Within a factor of two of the modulus.
template <class T>
double magnitude(T number) {
  return std::abs(std::real(number)) + std::abs(std::imag(number));
}

/// A matrix that is stored by columns, as Fortran takes it.
template <class T>
struct Stored {
  explicit Stored(const Matrix<T>& matrix)
      : data(matrix.data),
        rows(static_cast<int>(matrix.rows)),
        columns(static_cast<int>(matrix.columns)),
        leading(static_cast<int>(matrix.column_stride)) {}

  T* data;
  int rows;
  int columns;
  int leading;
};

/// One triangle of a square matrix, as `trsm` spells it.
struct Triangle {
  const char* part;
  const char* transpose;
  const char* diagonal;
};
constexpr Triangle kUnitLower{"L", "N", "U"};
constexpr Triangle kUpper{"U", "N", "N"};
constexpr Triangle kAdjointOfUpper{"U", "C", "N"};

template <class T>
struct Steps {
  const Lapack& lapack;
  const T one = 1;
  const T minus_one = -1;

  /// `result -= op(left) @ right`.
  void subtract(const Matrix<T>& result, const char* op, const Matrix<T>& left,
                const Matrix<T>& right) const {
    const Stored a(left), b(right), c(result);
    lapack.gemm(op, "N", &c.rows, &c.columns, &b.rows, &minus_one, a.data, &a.leading, b.data,
                &b.leading, &one, c.data, &c.leading);
  }

  /// `columns = inverse(triangle) @ columns`. Halving leaves most of the work to `gemm`, which is
  /// several times as fast as `trsm`.
  void divide(const Triangle& triangle, const Matrix<T>& square, const Matrix<T>& columns) const {
    constexpr long kLargestLeaf = 16;
    const long order = square.rows;
    if (order <= kLargestLeaf) {
      const Stored a(square), b(columns);
      return lapack.trsm("L", triangle.part, triangle.transpose, triangle.diagonal, &b.rows,
                         &b.columns, &one, a.data, &a.leading, b.data, &b.leading);
    }
    const long half = (order / 2 + 7) / 8 * 8;
    const Matrix<T> top = square.row_range(0, half);
    const Matrix<T> bottom = square.row_range(half, order);
    std::pair first{top.column_range(0, half), columns.row_range(0, half)};
    std::pair second{bottom.column_range(half, order), columns.row_range(half, order)};
    if (&triangle == &kUpper) std::swap(first, second);
    divide(triangle, first.first, first.second);
    subtract(
        second.second, triangle.transpose,
        &triangle == &kUnitLower ? bottom.column_range(0, half) : top.column_range(half, order),
        first.second);
    divide(triangle, second.first, second.second);
  }
};

/// Eliminates in `[a | b]`, a panel at a time. The task that updates the next panel also factors
/// it, while the others update the rest.
template <class T>
class Elimination {
 public:
  Elimination(const Lapack& lapack, const Matrix<T>& both, int* pivots, double* scales)
      : steps_{lapack}, both_(both), pivots_(pivots), scales_(scales) {}

  bool run() const {
    if (const BlasTurn turn; !factor_panel(0)) return false;
    for (long top = 0; top < order_; top += panel_) {
      const long next = end_of(top);
      const long rest = end_of(next);
      const long width = piece_width(both_.columns - rest, panel_);
      const auto task = [&](long first, long last) {
        if (first >= rest) {
          update(top, first, last);
        } else if (next < order_) {
          update(top, next, rest);
          return factor_panel(next);
        }
        return true;
      };
      if (!for_pieces(rest - width, both_.columns, width, task)) return false;
    }
    return true;
  }

 private:
  long end_of(long top) const { return std::min(top + panel_, order_); }

  bool factor_panel(long top) const {
    const Stored panel(both_.row_range(top, order_).column_range(top, end_of(top)));
    int info = 0;
    steps_.lapack.getrf(&panel.rows, &panel.columns, panel.data, &panel.leading, pivots_ + top,
                        &info);
    for (long n = top; n < end_of(top); ++n) {
      const double pivot = magnitude(both_.at(n, n));
      if (!std::isnormal(pivot) || !(pivot > 4 * kEpsilon * scales_[n])) return false;
    }
    return info == 0;
  }

  void update(long top, long first, long last) const {
    const long next = end_of(top);
    const Matrix<T> columns = both_.column_range(first, last);
    for (long column = 0; column < columns.columns; ++column) {
      T* const elements = &columns.at(0, column);
      for (long n = top; n < next; ++n) std::swap(elements[n], elements[top + pivots_[n] - 1]);
    }
    const Matrix<T> panel = both_.column_range(top, next);
    steps_.divide(kUnitLower, panel.row_range(top, next), columns.row_range(top, next));
    if (next == order_) return;
    steps_.subtract(columns.row_range(next, order_), "N", panel.row_range(next, order_),
                    columns.row_range(top, next));
  }

  const Steps<T> steps_;
  const Matrix<T> both_;
  int* pivots_;  ///< Each counts from 1 at the top of its panel.
  const double* scales_;
  const long order_ = both_.rows;
  const long panel_ = panel_width(order_);
};

/// `matrix` is stored by columns, and holds the upper triangle.
template <class T>
bool factor_in_place(const Lapack& lapack, const Matrix<T>& matrix) {
  const Steps<T> steps{lapack};
  const long order = matrix.rows;
  const long panel = panel_width(order);
  const auto square = [&](long first, long last) {
    return matrix.row_range(first, last).column_range(first, last);
  };
  const auto factor_square = [&](long first) {
    const Stored block(square(first, std::min(first + panel, order)));
    int info = 0;
    lapack.potrf("U", &block.rows, block.data, &block.leading, &info);
    return info == 0;
  };
  if (const BlasTurn turn; !factor_square(0)) return false;
  for (long next = panel; next < order; next += panel) {
    const Matrix<T> rows = matrix.row_range(next - panel, next);
    for_pieces(next, order, piece_width(order - next, panel), [&](long first, long last) {
      steps.divide(kAdjointOfUpper, square(next - panel, next), rows.column_range(first, last));
      return true;
    });
    // The next square comes first, and then the tallest pieces.
    const long pieces = (order - next + panel - 1) / panel;
    const int status = run_tasks(pieces, [&](long task) {
      const BlasTurn turn;
      const long first = next + (task == 0 ? 0 : pieces - task) * panel;
      const long last = std::min(first + panel, order);
      const Stored a(rows.column_range(first, last)), c(square(first, last));
      lapack.herk("U", "C", &c.rows, &a.rows, &steps.minus_one, a.data, &a.leading, &steps.one,
                  c.data, &c.leading);
      if (task == 0) return factor_square(next) ? 0 : kDeclined;
      steps.subtract(matrix.row_range(next, first).column_range(first, last), "C",
                     rows.column_range(next, first), rows.column_range(first, last));
      return 0;
    });
    if (status != 0) return false;
  }
  return true;
}

}  // namespace

template <class T>
bool solve(const Lapack& lapack, const Matrix<T>& a, const std::optional<Matrix<T>>& b,
           const Matrix<T>& x) {
  const long order = a.rows;
  // An odd number of cache lines in each column keeps a row from falling into one cache set.
  const long leading = (order + 7) / 8 * 8 | 8;
  Scratch scratch[3];
  const auto both = dense_columns<T>(leading, order + x.columns, scratch[0]);
  int* const pivots = dense_columns<int>(order, 1, scratch[1]).data;
  double* const scales = dense_columns<double>(order, 1, scratch[2]).data;
  if (!both.data || !pivots || !scales || both.columns > std::numeric_limits<int>::max()) {
    return false;
  }
  const Matrix<T> square = both.row_range(0, order).column_range(0, order);
  const Matrix<T> sides = both.row_range(0, order).column_range(order, both.columns);
  const long panel = panel_width(order);

  for_pieces(0, order, piece_width(order, panel), [&](long first, long last) {
    copy(a.column_range(first, last), square.column_range(first, last));
    for (long column = first; column < last; ++column) {
      double sum = 0;
      for (long row = 0; row < order; ++row) sum += magnitude(square.at(row, column));
      scales[column] = sum;
    }
    return true;
  });
  const long width = piece_width(x.columns, panel);
  for_pieces(0, x.columns, width, [&](long first, long last) {
    if (b) {
      copy(b->column_range(first, last), sides.column_range(first, last));
    } else {
      clear(sides.column_range(first, last));
      for (long n = first; n < last; ++n) sides.at(n, n) = 1;
    }
    return true;
  });
  if (!Elimination<T>(lapack, both.row_range(0, order), pivots, scales).run()) return false;
  return for_pieces(0, x.columns, width, [&](long first, long last) {
    Steps<T>{lapack}.divide(kUpper, square, sides.column_range(first, last));
    copy(sides.column_range(first, last), x.column_range(first, last));
    return true;
  });
}

template <class T>
bool cholesky(const Lapack& lapack, const Matrix<T>& a, const Matrix<T>& factor) {
  const long order = a.rows;
  Scratch scratch;
  const bool is_in_place = factor.row_stride == 1 && factor.column_stride == order;
  const Matrix<T> matrix = is_in_place ? factor : dense_columns<T>(order, order, scratch);
  if (matrix.data == nullptr) return false;
  const long width = panel_width(order);
  for_pieces(0, order, width, [&](long first, long last) {
    copy(a.row_range(0, last).column_range(first, last),
         matrix.row_range(0, last).column_range(first, last));
    for (long n = first; n < last; ++n) {
      matrix.at(n, n) = std::real(matrix.at(n, n));
      std::fill_n(&matrix.at(n, n) + 1, order - n - 1, T(0));
    }
    return true;
  });
  if (!factor_in_place(lapack, matrix)) return false;
  for (long n = 0; n < order; ++n) {
    const double pivot = std::norm(matrix.at(n, n));
    const double noise = static_cast<double>(order) * kEpsilon * std::real(a.at(n, n));
    if (!std::isnormal(pivot) || !(pivot > noise)) return false;
  }
  return is_in_place || for_pieces(0, order, width, [&](long first, long last) {
           copy(matrix.column_range(first, last), factor.column_range(first, last));
           return true;
         });
}

using Complex = std::complex<double>;
template bool solve(const Lapack&, const Matrix<double>&, const std::optional<Matrix<double>>&,
                    const Matrix<double>&);
template bool solve(const Lapack&, const Matrix<Complex>&, const std::optional<Matrix<Complex>>&,
                    const Matrix<Complex>&);
template bool cholesky(const Lapack&, const Matrix<double>&, const Matrix<double>&);
template bool cholesky(const Lapack&, const Matrix<Complex>&, const Matrix<Complex>&);

}  // namespace levada::runtime
