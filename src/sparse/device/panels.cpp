#include "sparse/device/panels.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>
#include <vector>

namespace levada::sparse::device {
namespace {

using runtime::device::Gpu;

constexpr long kShortestPiece = 1024;
/// How much is repacked on the host at a time.
constexpr long kBatchBytes = 16 << 20;

/// Pieces grow with the root of a panel's length, or adding up the parts would take the longest.
/// They end where a matrix instruction does.
long piece_length(long strips) {
  const auto root = static_cast<long>(std::sqrt(static_cast<double>(strips)));
  const long count = pieces(strips, std::max(kShortestPiece, 2 * root));
  return rounded_up(pieces(strips, count), kDeepestInstruction);
}

template <class Index>
Panels::Memory uploaded(Gpu& gpu, long count, const auto& index_at) {
  constexpr long kBatch = kBatchBytes / sizeof(Index);
  Panels::Memory memory = gpu.allocate(count * sizeof(Index));
  std::vector<Index> batch;
  for (long first = 0; first < count; first += kBatch) {
    batch.resize(std::min(kBatch, count - first));
    for (long n = 0; n < std::ssize(batch); ++n) batch[n] = static_cast<Index>(index_at(first + n));
    gpu.upload({memory->handle, first * sizeof(Index)}, batch.data(), batch.size() * sizeof(Index));
  }
  return memory;
}

template <long kBytes>
void transpose_blocks(char* to, const char* from, long count, long height, long width) {
  for (; count > 0; --count, from += height * width * kBytes) {
    for (long j = 0; j < width; ++j) {
      for (long i = 0; i < height; ++i, to += kBytes)
        std::memcpy(to, from + (i * width + j) * kBytes, kBytes);
    }
  }
}

}  // namespace

Panels::Panels(Gpu& gpu, const Blocks& matrix)
    : pattern{.type = matrix.type, .height = matrix.height, .width = matrix.width} {
  std::vector<long> task_starts{0};
  std::vector<long> task_targets;
  std::vector<long> list;
  for (long row = 0; row < matrix.block_rows; ++row) {
    const long strips = (matrix.start(row + 1) - matrix.start(row)) * matrix.width;
    const long piece = strips > kShortestPiece ? piece_length(strips) : kShortestPiece;
    const bool is_split = strips > piece;
    const long first_part = parts;
    for (long left = strips; left > 0; left -= piece) {
      pattern.add_task(std::min(left, piece));
      task_starts.push_back(pattern.strips);
      task_targets.push_back(is_split ? ~parts++ : row);
    }
    if (is_split || strips == 0) list.insert(list.end(), {row, first_part, parts});
    pattern.split_rows += is_split;
  }
  listed_rows = std::ssize(list) / 3;
  pattern.has_wide_indices =
      std::max({pattern.strips, matrix.block_rows, matrix.block_columns * matrix.width}) > INT_MAX;

  const auto indices = [&](long count, const auto& index_at) {
    return pattern.has_wide_indices ? uploaded<long>(gpu, count, index_at)
                                    : uploaded<int>(gpu, count, index_at);
  };
  starts = indices(pattern.tasks + 1, [&](long n) { return task_starts[n]; });
  x_rows = indices(pattern.strips / matrix.width,
                   [&](long n) { return matrix.column(matrix.start(0) + n) * matrix.width; });
  if (listed_rows > 0) {
    targets = indices(pattern.tasks, [&](long n) { return task_targets[n]; });
    listed = uploaded<long>(gpu, std::ssize(list), [&](long n) { return list[n]; });
  }
  values = gpu.allocate(pattern.strips * matrix.height * bytes_of(matrix.type));
  upload_values(gpu, matrix);
}

void Panels::upload_values(Gpu& gpu, const Blocks& matrix) const {
  const long blocks = pattern.strips / matrix.width;
  if (blocks == 0) return;
  const auto bytes = static_cast<long>(bytes_of(matrix.type));
  const long block_bytes = matrix.height * matrix.width * bytes;
  const char* from = static_cast<const char*>(matrix.values) + matrix.start(0) * block_bytes;
  if (matrix.height == 1 || matrix.width == 1)
    return gpu.upload({values->handle}, from, blocks * block_bytes);

  const auto transpose = bytes == 2   ? transpose_blocks<2>
                         : bytes == 4 ? transpose_blocks<4>
                         : bytes == 8 ? transpose_blocks<8>
                                      : transpose_blocks<16>;
  const long batch_blocks = std::min(blocks, pieces(kBatchBytes, block_bytes));
  std::vector<char> batch(batch_blocks * block_bytes);
  for (long first = 0; first < blocks; first += batch_blocks) {
    const long count = std::min(batch_blocks, blocks - first);
    const std::size_t offset = first * block_bytes;
    transpose(batch.data(), from + offset, count, matrix.height, matrix.width);
    gpu.upload({values->handle, offset}, batch.data(), count * block_bytes);
  }
}

}  // namespace levada::sparse::device
