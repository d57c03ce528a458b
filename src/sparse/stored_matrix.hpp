#pragma once

#include <vector>

#include "runtime/matrix.hpp"
#include "sparse/operands.hpp"

namespace levada::sparse {

/// A well-formed matrix in memory of its own, with the narrowest indices that serve.
class StoredMatrix {
 public:
  /// Throws `std::invalid_argument`, with the cause, if the matrix is malformed.
  explicit StoredMatrix(const Blocks& matrix);

  const Blocks& blocks() const { return blocks_; }
  /// How many different block columns have an entry.
  long used_columns() const { return used_columns_; }
  StoredMatrix transposed() const;

  /// `values` are in the order of the matrix that was first given, also for its transpose.
  void set_values(const void* values);

 private:
  StoredMatrix(const Blocks& shape, long entries);
  void set_index(const void* indices, long n, long value) const;
  void count_used_columns();

  Blocks blocks_;
  runtime::Scratch starts_, columns_, values_;
  /// For a transpose, the entry of the original that each of its own comes from.
  std::vector<long> origins_;
  long used_columns_ = 0;
};

}  // namespace levada::sparse
