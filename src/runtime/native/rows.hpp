#pragma once

#include <array>
#include <span>

#include "runtime/native/overlap.hpp"
#include "runtime/native/room.hpp"

namespace levada::runtime::native {

/// A letter of `levada_nest::reaches`.
enum class Reach : char { Whole = 'w', Readable = 'r', AsWritten = 'a' };

/// How many rows an operand reaches through pointers, up to `kFarthest`.
long row_count(const levada_operand& operand);

/// An operand that is not empty, and may have axes that follow pointers. A row is what lies behind
/// the last of those.
class Rows {
 public:
  /// Reads the tables of pointers. False if they cannot be read, or memory is short.
  bool find(const levada_operand& operand, Reach reach);

  /// Whether strides alone lead to every row.
  bool is_strided() const { return is_strided_; }
  /// The memory that it may touch, and its tables.
  long piece_count() const;
  Piece* write_pieces(Piece* pieces) const;

  /// The size of a packed copy.
  double packed_bytes() const;
  /// Makes it strided, by copying the rows. False if some cannot be read, or memory is short.
  bool pack();
  /// Gives the rows what has changed in the copy, if there is one.
  void unpack() const;

  /// Turns the rows' addresses into the table that nest.h describes, whose address becomes the
  /// `offset` of the last axis that `follows`. False if a row is not aligned.
  bool make_table();

  /// Once it is strided, or has its table.
  levada_operand placed() const;

 private:
  /// The tables at one depth.
  struct Level {
    Room<long> origins;
    Shape shape;
  };
  static constexpr int kMostLevels = 4;
  /// The origin behind a null pointer. The program cannot touch what lies there.
  static constexpr long kAbsent = -2 * kFarthest;

  bool follow(std::span<const levada_axis> axes);
  bool find_strides();
  bool is_written() const { return (operand_->flags & LEVADA_WRITTEN) != 0; }
  long pitch() const;

  const levada_operand* operand_ = nullptr;
  Reach reach_ = Reach::AsWritten;
  std::array<Level, kMostLevels> levels_;
  int depth_ = 0;
  int outer_rank_ = 0;  ///< The axes that pick a row.
  Room<long> origins_;  ///< Of the rows, by rising subscripts.
  Shape shape_;         ///< Of the whole if it is strided in place, and else of a row.

  bool is_strided_ = false;
  long origin_ = 0;
  std::array<levada_axis, kMostAxes> axes_;
  Room<char> copy_;
  Room<char> copy_before_;  ///< Kept unless any byte of a row may be written.
};

}  // namespace levada::runtime::native
