#include "sparse/host_product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <ranges>

#include "driver/executable.hpp"
#include "machine/capacities.hpp"
#include "runtime/fork.hpp"
#include "runtime/matrix.hpp"
#include "runtime/profile/recorder.hpp"
#include "sparse/dense.hpp"
#include "sparse/engine.hpp"
#include "sparse/host_kernel.hpp"

namespace levada::sparse {
namespace {

/// A row costs about as much as this many entries do.
constexpr long kEntriesForRow = 2;
/// Threads take chunks as they get free. Few enough, and each reuses the X of its own neighbors.
constexpr long kChunksForThread = 8;

constexpr long kLine = 64;
/// If each element of X is used this often, aligning it first costs less than it saves.
constexpr long kLeastReuse = 150;

std::mutex kernels_mutex;
const bool is_fork_safe = runtime::hold_across_fork<kernels_mutex>();

levada_function* compiled(const HostKernel& kernel, bool uses_disk_cache) {
  static auto& known = *new std::map<HostKernel, driver::Executable>;  // threads may run at exit
  {
    const std::lock_guard lock(kernels_mutex);
    if (const auto found = known.find(kernel); found != known.end()) return found->second.entry;
  }
  driver::Executable made;
  runtime::profile::Recorder::as_compilation([&] {
    made = driver::load_source({.text = source_of(kernel), .failures = {}}, uses_disk_cache);
  });
  const std::lock_guard lock(kernels_mutex);
  return known.try_emplace(kernel, std::move(made)).first->second.entry;
}

/// The distance between the rows of a copy of X, if the kernel needs one or gains by one.
std::optional<long> packed_stride(const Blocks& matrix, long entries, Type x_type,
                                  const Operands& operands) {
  const auto& [data, row_stride, column_stride] = operands.x;
  const long item = static_cast<long>(bytes_of(matrix.type));
  const long vector = machine::capacities().vector_bytes;
  const long bytes = operands.count * item;
  const bool is_wide = bytes >= 2 * kLine;
  const bool is_split =
      reinterpret_cast<std::uintptr_t>(data) % vector != 0 || row_stride * item % vector != 0;
  const bool is_reused = entries * matrix.height / kLeastReuse >= matrix.block_columns;
  if (x_type == matrix.type && (operands.count == 1 || column_stride == 1) &&
      !(is_wide && is_split && is_reused))
    return std::nullopt;
  // An odd number of lines keeps the rows of a tile out of each other's cache sets.
  const long lines = (bytes + kLine - 1) / kLine;
  return is_wide ? (lines >= 8 ? lines | 1 : lines) * kLine / item : operands.count;
}

runtime::Scratch packed(Type type, const Dense& from, long rows, long count, long stride) {
  long bytes = 0;
  if (__builtin_mul_overflow(rows, stride * static_cast<long>(bytes_of(result_type(type))), &bytes))
    throw std::bad_alloc();
  runtime::Scratch memory(runtime::buffer_data(runtime::allocate(bytes, 0)));
  if (!memory) throw std::bad_alloc();
  pack(type, from, rows, count, memory.get(), stride);
  return memory;
}

/// The first block row of a chunk, such that all chunks have about the same number of entries.
long first_row_of(long chunk, long chunks, const Blocks& matrix, long entries) {
  if (chunk == 0 || chunk == chunks) return chunk == 0 ? 0 : matrix.block_rows;
  const long before = (entries + kEntriesForRow * matrix.block_rows) / chunks * chunk;
  const auto rows = std::views::iota(0L, matrix.block_rows);
  return *std::ranges::partition_point(
      rows, [&](long row) { return matrix.start(row) < before - kEntriesForRow * row; });
}

/// What a kernel checks as it goes.
bool is_well_formed(const Blocks& matrix, long entries) {
  const auto rises = [&](long row) { return matrix.start(row) <= matrix.start(row + 1); };
  const auto fits = [&](long entry) {
    return matrix.column(entry) >= 0 && matrix.column(entry) < matrix.block_columns;
  };
  return std::ranges::all_of(std::views::iota(0L, matrix.block_rows), rises) &&
         std::ranges::all_of(std::views::iota(0L, entries), fits);
}

/// `matrix` has Y's type, and X has `x_type`.
bool multiply(const Blocks& matrix, Type x_type, Operands operands, bool uses_disk_cache) {
  const long entries = matrix.start(matrix.block_rows);
  if (matrix.start(0) != 0 || entries < 0 || entries > matrix.capacity) return false;
  if (operands.count == 0) return is_well_formed(matrix, entries);
  if (operands.alpha == 0.0) {
    scale(matrix.type, operands.y, matrix.rows(), operands.count, operands.beta);
    return true;
  }
  runtime::Scratch copy;
  if (const auto stride = packed_stride(matrix, entries, x_type, operands)) {
    copy = packed(x_type, operands.x, matrix.block_columns * matrix.width, operands.count, *stride);
    operands.x = {copy.get(), *stride, 1};
  }
  levada_function* const kernel = compiled(host_kernel_for(matrix, operands), uses_disk_cache);
  const auto& [count, x, y, alpha, beta, conjugates, is_on_device] = operands;
  HostJob job{matrix.starts,
              matrix.columns,
              matrix.values,
              entries,
              matrix.block_columns,
              count,
              x.data,
              x.row_stride,
              y.data,
              y.row_stride,
              y.column_stride,
              {alpha.real(), alpha.imag()},
              {beta.real(), beta.imag()}};

  const double work = static_cast<double>(entries + matrix.block_rows) *
                      static_cast<double>(matrix.height * matrix.width) *
                      static_cast<double>(operands.count + 3);
  const auto worthwhile = static_cast<long>(
      std::min(work / static_cast<double>(2 * machine::capacities().least_threaded_work), 1e6));
  const int threads = worthwhile > 1 ? runtime::thread_count() : 1;
  const long chunks = threads > 1 ? std::min(std::max(worthwhile / threads / kChunksForThread, 1L),
                                             kChunksForThread) *
                                        threads
                                  : 1;
  return runtime::run_tasks(chunks, [&](long chunk) {
           levada_cell cells[3] = {{.integer = reinterpret_cast<long>(&job)},
                                   {.integer = first_row_of(chunk, chunks, matrix, entries)},
                                   {.integer = first_row_of(chunk + 1, chunks, matrix, entries)}};
           // Only starts that fall can put the chunks out of order.
           return cells[1].integer > cells[2].integer || kernel(nullptr, cells, nullptr) != 0 ? -1
                                                                                              : 0;
         }) == 0;
}

class HostEngine final : public Engine {
 public:
  explicit HostEngine(const Blocks& matrix) : given_(matrix), matrix_(matrix) { refresh(); }

  void apply(const Operands& operands) const override {
    multiply(matrix_, given_.type, operands, true);
  }

  // The CPU has no products of float16, so the values are widened once.
  void refresh() override {
    if (given_.type != Type::Float16) return;
    widened_ = packed(given_.type, {const_cast<void*>(given_.values), 1, 1},
                      given_.capacity * given_.height * given_.width, 1, 1);
    matrix_.type = Type::Float32;
    matrix_.values = widened_.get();
  }

  std::string explain(const Operands& given) const override {
    Operands operands = given;
    const std::optional<long> packs = packed_stride(matrix_, matrix_.capacity, given_.type, given);
    if (packs) operands.x = {nullptr, *packs, 1};
    return fmt::format(
        "A kernel for the CPU, generated for this block shape: {}.\n{}The threads share out the "
        "rows by their entries.",
        description_of(host_kernel_for(matrix_, operands)),
        packs ? "X is first copied into rows that suit the vectors.\n" : "");
  }

 private:
  Blocks given_;
  Blocks matrix_;
  runtime::Scratch widened_;
};

}  // namespace

bool multiply_on_host(const Blocks& matrix, const Operands& operands, bool uses_disk_cache) {
  return multiply(matrix, matrix.type, operands, uses_disk_cache);
}

std::unique_ptr<Engine> host_engine(const Blocks& matrix) {
  return std::make_unique<HostEngine>(matrix);
}

}  // namespace levada::sparse
