#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "runtime/buffers.hpp"
#include "runtime/threads.hpp"

// What products and factorizations share.
namespace levada::runtime {

template <class T>
struct Matrix {
  T* data;
  long rows;
  long columns;
  long row_stride;
  long column_stride;

  bool operator==(const Matrix&) const = default;
  T& at(long row, long column) const { return data[row * row_stride + column * column_stride]; }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix row_range(long begin, long end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride, column_stride};
  }
  Matrix column_range(long begin, long end) const {
    return transposed().row_range(begin, end).transposed();
  }
  /// Whether the elements of a row lie closer together than those of a column.
  bool runs_along_rows() const {
    return rows == 1 || (columns > 1 && std::abs(column_stride) < std::abs(row_stride));
  }
};

template <class T>
void copy(const Matrix<T>& from, const Matrix<T>& to) {
  if (to.runs_along_rows() && to.columns > 1) return copy(from.transposed(), to.transposed());
  // A transposing copy keeps to a few rows, whose cache lines serve the next columns too.
  constexpr long kRowsAbreast = 16;
  const long band = from.runs_along_rows() ? kRowsAbreast : to.rows;
  for (long top = 0; top < to.rows; top += band) {
    const long count = std::min(band, to.rows - top);
    for (long column = 0; column < to.columns; ++column) {
      const T* source = &from.at(top, column);
      T* target = &to.at(top, column);
      const long source_step = from.row_stride;
      const long target_step = to.row_stride;
      for (long n = 0; n < count; ++n) target[n * target_step] = source[n * source_step];
    }
  }
}

template <class T>
void clear(const Matrix<T>& matrix) {
  T zero = 0;
  copy({&zero, matrix.rows, matrix.columns, 0, 0}, matrix);
}

template <class T>
struct Product {
  Matrix<T> result;
  Matrix<T> left;
  Matrix<T> right;
  bool accumulates;

  Product transposed() const {
    return {result.transposed(), right.transposed(), left.transposed(), accumulates};
  }
  /// Such a product takes half the work, and comes out exactly symmetric, as it does in NumPy.
  bool is_symmetric() const {
    return !accumulates && result.rows > 1 && left == right.transposed();
  }
};

struct Releaser {
  void operator()(void* data) const { release(reinterpret_cast<levada_owner>(data)); }
};
using Scratch = std::unique_ptr<void, Releaser>;

/// A dense matrix in `scratch`, stored by columns. Its data is null if memory has run out.
template <class T>
Matrix<T> dense_columns(long rows, long columns, Scratch& scratch) {
  scratch.reset(buffer_data(allocate(rows * columns * static_cast<long>(sizeof(T)), 0)));
  return {static_cast<T*>(scratch.get()), rows, columns, 1, rows};
}

/// The same, with the shape and the order of `model`.
template <class T>
Matrix<T> dense_like(const Matrix<T>& model, Scratch& scratch) {
  return model.runs_along_rows() ? dense_columns<T>(model.columns, model.rows, scratch).transposed()
                                 : dense_columns<T>(model.rows, model.columns, scratch);
}

/// Runs `task(0)` to `task(count - 1)` on the pool, started in that order. Each gives a status.
template <class Task>
int run_tasks(long count, Task task) {
  const auto body = [](const levada_runtime*, void* captured, long, long, long number,
                       levada_cell*) -> int { return (*static_cast<Task*>(captured))(number); };
  return parallel_for(nullptr, body, &task, 0, count, count, nullptr);
}

}  // namespace levada::runtime
