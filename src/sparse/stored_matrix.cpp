#include "sparse/stored_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <numeric>
#include <stdexcept>

namespace levada::sparse {
namespace {

/// So that no product of sizes here or in a kernel passes 64 bits.
constexpr long kLongestSide = 1L << 44;
constexpr long kLongestBlockSide = 1L << 20;

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  if (!holds)
    throw std::invalid_argument(fmt::format(cause, std::forward<Arguments>(arguments)...));
}

long checked_entries(const Blocks& matrix) {
  require(std::min(matrix.height, matrix.width) >= 1 &&
              std::max(matrix.height, matrix.width) <= kLongestBlockSide,
          "blocks of {} x {} are not from 1 to {} on a side", matrix.height, matrix.width,
          kLongestBlockSide);
  require(std::min(matrix.block_rows, matrix.block_columns) >= 0 &&
              matrix.block_rows <= kLongestSide / matrix.height &&
              matrix.block_columns <= kLongestSide / matrix.width,
          "a matrix of {} x {} blocks is not from 0 to 2^44 elements on a side", matrix.block_rows,
          matrix.block_columns);
  const long entries = matrix.start(matrix.block_rows);
  require(entries >= 0 && entries <= matrix.capacity,
          "indptr ends at {}, but there are {} indices and values", entries, matrix.capacity);
  return entries;
}

void check_pattern(const Blocks& matrix) {
  require(matrix.start(0) == 0, "indptr starts at {}, and not at 0", matrix.start(0));
  for (long row = 0; row < matrix.block_rows; ++row)
    require(matrix.start(row) <= matrix.start(row + 1),
            "indptr falls from {} to {}, at position {}", matrix.start(row), matrix.start(row + 1),
            row + 1);
  for (long entry = 0; entry < matrix.capacity; ++entry)
    require(matrix.column(entry) >= 0 && matrix.column(entry) < matrix.block_columns,
            "indices[{}] is {}, but there are {} {}columns", entry, matrix.column(entry),
            matrix.block_columns, matrix.width > 1 ? "block " : "");
}

long block_bytes(const Blocks& matrix) {
  return matrix.height * matrix.width * static_cast<long>(bytes_of(matrix.type));
}

template <std::size_t kBytes>
void copy_turned(const char* from, char* to, long height, long width) {
  for (long row = 0; row < height; ++row) {
    for (long column = 0; column < width; ++column)
      std::memcpy(to + (row * width + column) * kBytes, from + (column * height + row) * kBytes,
                  kBytes);
  }
}

}  // namespace

StoredMatrix::StoredMatrix(const Blocks& shape, long entries) : blocks_(shape) {
  const auto allocated = [](runtime::Scratch& memory, long count, long each) {
    long bytes = 0;
    if (!__builtin_mul_overflow(count, each, &bytes))
      memory.reset(runtime::buffer_data(runtime::allocate(bytes, 0)));
    return memory ? memory.get() : throw std::bad_alloc();
  };
  blocks_.capacity = entries;
  blocks_.index_bytes = std::max(entries, shape.block_columns) > INT_MAX ? 8 : 4;
  blocks_.starts = allocated(starts_, shape.block_rows + 1, blocks_.index_bytes);
  blocks_.columns = allocated(columns_, entries, blocks_.index_bytes);
  blocks_.values = allocated(values_, entries, block_bytes(shape));
}

StoredMatrix::StoredMatrix(const Blocks& matrix) : StoredMatrix(matrix, checked_entries(matrix)) {
  Blocks used = matrix;
  used.capacity = blocks_.capacity;
  check_pattern(used);
  for (long row = 0; row <= matrix.block_rows; ++row)
    set_index(blocks_.starts, row, matrix.start(row));
  for (long entry = 0; entry < blocks_.capacity; ++entry)
    set_index(blocks_.columns, entry, matrix.column(entry));
  count_used_columns();
  set_values(matrix.values);
}

void StoredMatrix::set_index(const void* indices, long n, long value) const {
  if (blocks_.index_bytes == 4) {
    static_cast<std::int32_t*>(const_cast<void*>(indices))[n] = static_cast<std::int32_t>(value);
  } else {
    static_cast<std::int64_t*>(const_cast<void*>(indices))[n] = value;
  }
}

// A matrix may be far wider than it has entries.
void StoredMatrix::count_used_columns() {
  constexpr long kBitsForEntry = 64;
  if (blocks_.block_columns <= kBitsForEntry * blocks_.capacity) {
    std::vector<bool> is_used(blocks_.block_columns);
    for (long entry = 0; entry < blocks_.capacity; ++entry) is_used[blocks_.column(entry)] = true;
    used_columns_ = std::count(is_used.begin(), is_used.end(), true);
  } else {
    std::vector<long> used(blocks_.capacity);
    for (long entry = 0; entry < blocks_.capacity; ++entry) used[entry] = blocks_.column(entry);
    std::ranges::sort(used);
    used_columns_ = std::unique(used.begin(), used.end()) - used.begin();
  }
}

StoredMatrix StoredMatrix::transposed() const {
  Blocks shape = blocks_;
  std::swap(shape.block_rows, shape.block_columns);
  std::swap(shape.height, shape.width);
  StoredMatrix result(shape, blocks_.capacity);
  std::vector<long> next(shape.block_rows + 1);
  for (long entry = 0; entry < blocks_.capacity; ++entry) ++next[blocks_.column(entry) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (long row = 0; row <= shape.block_rows; ++row)
    result.set_index(result.blocks_.starts, row, next[row]);
  result.origins_.resize(blocks_.capacity);
  for (long row = 0; row < blocks_.block_rows; ++row) {
    for (long entry = blocks_.start(row); entry < blocks_.start(row + 1); ++entry) {
      const long place = next[blocks_.column(entry)]++;
      result.set_index(result.blocks_.columns, place, row);
      result.origins_[place] = entry;
    }
  }
  result.count_used_columns();
  result.set_values(blocks_.values);
  return result;
}

void StoredMatrix::set_values(const void* values) {
  constexpr long kBytesInTask = 1 << 20;
  const long bytes = block_bytes(blocks_);
  const long step = kBytesInTask / bytes + 1;
  const auto* from = static_cast<const char*>(values);
  auto* to = static_cast<char*>(values_.get());
  const std::size_t item = bytes_of(blocks_.type);
  const auto turn = item == 2   ? copy_turned<2>
                    : item == 4 ? copy_turned<4>
                    : item == 8 ? copy_turned<8>
                                : copy_turned<16>;
  if (blocks_.capacity == 0) return;
  runtime::run_tasks((blocks_.capacity + step - 1) / step, [&](long task) {
    const long first = task * step;
    const long last = std::min(first + step, blocks_.capacity);
    if (origins_.empty())
      std::memcpy(to + first * bytes, from + first * bytes, (last - first) * bytes);
    for (long entry = first; entry < last && !origins_.empty(); ++entry)
      turn(from + origins_[entry] * bytes, to + entry * bytes, blocks_.height, blocks_.width);
    return 0;
  });
}

}  // namespace levada::sparse
