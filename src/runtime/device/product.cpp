#include "runtime/device/product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "runtime/abi.h"
#include "runtime/device/product_kernels.hpp"

namespace levada::runtime::device {
namespace {

struct Type {
  std::string_view part;
  long bytes;
  bool is_complex;
  bool is_integer;
};
/// In the order of runtime/abi.h. Unsigned integers wrap, and give the same bits as signed ones.
constexpr Type kTypes[] = {{"float", 4, false, false},   {"double", 8, false, false},
                           {"float", 8, true, false},    {"double", 16, true, false},
                           {"unsigned", 4, false, true}, {"unsigned long", 8, false, true}};

constexpr long kLargeTile = 128;
constexpr long kSmallTile = 64;
constexpr long kStep = 8;
constexpr long kShortestSplit = 512;
constexpr std::size_t kThreads = 256;
constexpr long kMostBlocks = 65535;  // along the grid's second and third axes

long pieces(long length, long piece) { return (length + piece - 1) / piece; }

Matrices transposed(Matrices matrices) {
  std::swap(matrices.row_stride, matrices.column_stride);
  return matrices;
}

/// The matrices as BLAS takes them, if their columns or their rows have no gaps.
std::optional<Gemm::Matrix> as_column_major(const Matrices& matrices, long rows, long columns) {
  const auto leading = [](long stride, long along, long other_stride,
                          long across) -> std::optional<int> {
    const long distance = across > 1 ? other_stride : along;
    if ((stride != 1 && along > 1) || distance < along || distance > INT_MAX) return std::nullopt;
    return static_cast<int>(distance);
  };
  if (matrices.batch_stride < 0) return std::nullopt;
  if (const auto plain = leading(matrices.row_stride, rows, matrices.column_stride, columns))
    return Gemm::Matrix{matrices.first, *plain, matrices.batch_stride};
  if (const auto turned = leading(matrices.column_stride, columns, matrices.row_stride, rows))
    return Gemm::Matrix{matrices.first, *turned, matrices.batch_stride, true};
  return std::nullopt;
}

/// A row-major result is the column-major product of the transposes, in the other order.
std::optional<Gemm> as_gemm(const Multiplication& p, bool may_turn = true) {
  if (kTypes[p.type].is_integer || p.k == 0 || std::max({p.batches, p.m, p.n, p.k}) > INT_MAX)
    return std::nullopt;
  // NumPy aligns a complex number only as its parts, and the libraries would fault on that.
  for (const Matrices* matrices : {&p.result, &p.left, &p.right}) {
    if ((matrices->first.memory + matrices->first.offset) % kTypes[p.type].bytes != 0)
      return std::nullopt;
  }
  const auto result = as_column_major(p.result, p.m, p.n);
  if (result && result->is_transposed && may_turn) {
    return as_gemm({p.type, p.accumulates, p.batches, p.n, p.m, p.k, transposed(p.result),
                    transposed(p.right), transposed(p.left)},
                   false);
  }
  const auto left = as_column_major(p.left, p.m, p.k);
  const auto right = as_column_major(p.right, p.k, p.n);
  if (!result || result->is_transposed || !left || !right) return std::nullopt;
  const auto narrow = [](long count) { return static_cast<int>(count); };
  return Gemm{p.type,      p.accumulates, narrow(p.batches),
              narrow(p.m), narrow(p.n),   narrow(p.k),
              *result,     *left,         *right};
}

struct Variant {
  const Type& type;
  long tile;
  bool left_runs_along_sum = true;
  bool right_runs_along_sum = false;

  std::string definitions() const {
    return fmt::format(
        "#define PART {}\n#define BYTES {}\n#define IS_COMPLEX {:d}\n#define IS_INTEGER "
        "{:d}\n#define TILE {}\n"
        "#define STEP {}\n#define LEFT_ALONG {:d}\n#define RIGHT_ALONG {:d}\n",
        type.part, type.bytes, type.is_complex, type.is_integer, tile,
        type.bytes > 8 ? kStep / 2 : kStep, left_runs_along_sum, right_runs_along_sum);
  }
  std::string text(std::string_view kernel) const {
    return fmt::format("{}{}{}", definitions(), kProductArithmetic, kernel);
  }
};

bool has_large_tiles(const Type& type) { return !type.is_complex && !type.is_integer; }

void launch(Gpu& gpu, const BinaryStore& binaries, const Variant& variant, std::string_view kernel,
            std::array<long, 3> blocks, const Multiplication& p,
            std::initializer_list<long> extra) {
  std::vector<Handle> buffers;
  std::vector<long> words;
  for (const Matrices* matrices : {&p.result, &p.left, &p.right}) {
    buffers.push_back(matrices->first.memory);
    words.insert(words.end(), {static_cast<long>(matrices->first.offset), matrices->batch_stride,
                               matrices->row_stride, matrices->column_stride});
  }
  words.insert(words.end(), {p.accumulates, p.batches, p.m, p.n, p.k});
  words.insert(words.end(), extra);
  const std::string name = fmt::format("{}{}", variant.definitions(), kernel == kTiledProduct);
  Grid grid{.threads = {kThreads, 1, 1}};
  std::ranges::copy(blocks, grid.blocks.begin());
  gpu.launch(gpu.kernel(name, variant.text(kernel), {}, binaries), grid, buffers, words);
}

void multiply_in_tiles(Gpu& gpu, const BinaryStore& binaries, const Multiplication& p) {
  const Capabilities& device = gpu.capabilities();
  const Type& type = kTypes[p.type];
  const auto tiles_of = [&](long tile) {
    return p.batches * pieces(p.m, tile) * pieces(p.n, tile);
  };
  const bool is_large =
      has_large_tiles(type) && std::min(p.m, p.n) >= kLargeTile &&
      tiles_of(kLargeTile) >= device.multiprocessors &&
      std::cmp_less_equal(4 * kStep * (kLargeTile * type.bytes + 16), device.shared_bytes);
  const Variant variant{type, is_large ? kLargeTile : kSmallTile,
                        std::abs(p.left.column_stride) < std::abs(p.left.row_stride),
                        std::abs(p.right.row_stride) < std::abs(p.right.column_stride)};
  const long tiles = tiles_of(variant.tile);
  // A small result with long sums is cut along the sums. That keeps float32 sums accurate too.
  const long splits =
      std::min(p.k / kShortestSplit, std::max(8L * device.multiprocessors, 256L) / tiles);
  const auto launch_tiles = [&](const Multiplication& product, long count) {
    for (long first = 0; first < p.batches; first += kMostBlocks) {
      launch(gpu, binaries, variant, kTiledProduct,
             {tiles / p.batches, std::min(p.batches - first, kMostBlocks), count}, product,
             {count, pieces(p.k, count * kStep) * kStep, first});
    }
  };
  if (splits < 2) return launch_tiles(p, 1);

  const long size = p.m * p.n;
  const Pool::Memory partials = gpu.allocate(splits * p.batches * size * type.bytes);
  Multiplication parts = p;
  parts.accumulates = false;
  parts.result = {{partials->handle}, size, p.n, 1};
  launch_tiles(parts, splits);
  Multiplication total = p;
  total.left = total.right = parts.result;
  launch(gpu, binaries, {type, kSmallTile}, kSumOfSplits,
         {pieces(p.batches * size, kThreads), 1, 1}, total, {splits, 0, 0});
}

}  // namespace

std::atomic<bool>& uses_vendor_blas() {
  static std::atomic<bool> is_allowed = true;
  return is_allowed;
}

void multiply(Gpu& gpu, const BinaryStore& binaries, const Multiplication& product) {
  if (std::min({product.batches, product.m, product.n}) <= 0) return;
  const std::optional<Gemm> call = uses_vendor_blas() ? as_gemm(product) : std::nullopt;
  if (!call || !gpu.multiply(*call)) multiply_in_tiles(gpu, binaries, product);
}

std::vector<std::string> product_kernels() {
  std::vector<std::string> texts;
  for (const Type& type : kTypes) {
    if (has_large_tiles(type)) texts.push_back(Variant{type, kLargeTile}.text(kTiledProduct));
    texts.push_back(Variant{type, kSmallTile, false, true}.text(kTiledProduct));
    texts.push_back(Variant{type, kSmallTile}.text(kSumOfSplits));
  }
  return texts;
}

}  // namespace levada::runtime::device
