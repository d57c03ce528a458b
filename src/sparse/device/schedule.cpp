#include "sparse/device/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "sparse/device/kernels.hpp"

namespace levada::sparse::device {
namespace {

using runtime::device::Dialect;

constexpr long kWarp = 32;
constexpr long kWidestLoad = 16;
constexpr long kCacheLine = 128;
/// Kernels for more columns than this take the count at run time, which bounds their number.
constexpr long kMostFixedColumns = 64;
/// Tensor cores have twice the float64 rate, and need fewer loads for each multiply-add.
constexpr double kLeastPayingShare = 0.3;

// Bytes of registers for each thread: for its sums, and for the loads that are under way.
constexpr long kPlainSumBytes = 128;
constexpr long kTensorSumBytes = 256;
constexpr long kLoadBytes = 160;

long input_bytes(Type type) { return static_cast<long>(bytes_of(type)); }
long sum_bytes(Type type) { return input_bytes(result_type(type)); }
long power_above(long n) { return static_cast<long>(std::bit_ceil<unsigned long>(n)); }
long power_below(long n) { return static_cast<long>(std::bit_floor<unsigned long>(n)); }

/// Neighboring block rows read much the same rows of X, so a large block finds more in its cache.
/// OpenCL's sums go through shared memory, of which a device may have only 32 KiB.
long block_threads(Dialect dialect) { return dialect == Dialect::OpenCl ? 128 : 256; }

/// Up to `kWidestLoad`. An OpenCL buffer starts aligned, and its handle is no address.
long alignment_of(const View& view, Dialect dialect) {
  const auto address = view.first.offset + (dialect == Dialect::OpenCl ? 0 : view.first.memory);
  return static_cast<long>(std::gcd<unsigned long>(address, kWidestLoad));
}

/// The most elements of a row that one aligned access can take.
long widest_run(const Problem& p, const View& view, long bytes) {
  if (view.column_stride != 1) return 1;
  const long aligned = std::max(alignment_of(view, p.hardware.dialect) / bytes, 1L);
  return std::gcd(aligned, std::gcd(p.count, view.row_stride));
}

long widest_row_run(const Pattern& pattern) {
  return std::gcd(pattern.height, kWidestLoad / input_bytes(pattern.type));
}

/// Cuts `length` into tiles that are as even as can be, with at most `most` elements for a lane.
Axis tiled(long length, long lanes, long run, long most, long multiple = 1) {
  const long unit = std::max(run, multiple);
  const long units = pieces(length, lanes * unit);
  return {lanes, pieces(units, pieces(units, std::max(most / unit, 1L))) * unit, run};
}

long item_count(const Problem& p, const Schedule& s) {
  return p.pattern.tasks * pieces(p.pattern.height, s.rows.tile()) *
         pieces(p.count, s.columns.tile());
}

/// A half that is loaded alone takes a whole register.
long step_bytes(const Problem& p, const Axis& rows, const Axis& columns) {
  const auto bytes = [&](const Axis& axis) {
    return axis.each / axis.run * std::max(axis.run * input_bytes(p.pattern.type), 4L);
  };
  return bytes(rows) + bytes(columns);
}

Schedule plain_schedule(const Problem& p) {
  const Pattern& pattern = p.pattern;
  const long bytes = input_bytes(pattern.type);
  const long most_sums = kPlainSumBytes / sum_bytes(pattern.type);
  const long column_run = std::min(widest_run(p, p.x, bytes), 4L);
  const long row_run = widest_row_run(pattern);

  // With few columns, reading A is all the work, so lanes go down a strip and read it without gaps.
  // With many, a thread keeps as many rows as it can, to use each load from X for all of them.
  const bool is_narrow = p.count <= 4;
  const long most_rows = std::max(row_run, is_narrow ? 4 : std::min(8L, most_sums / 2));
  long row_lanes = power_above(pieces(pattern.height, most_rows));
  if (is_narrow && pattern.height % (2 * row_lanes * row_run) == 0) row_lanes *= 2;
  row_lanes = std::min(row_lanes, is_narrow ? 16L : 4L);
  const Axis rows = tiled(pattern.height, row_lanes, row_run, most_rows);

  // Lanes take a whole cache line of a row of X, before any of them takes a second run.
  const long most_columns = std::clamp(most_sums / rows.each, column_run, 8L);
  const long for_a_line = is_narrow ? 1 : std::min(p.count, kCacheLine / bytes) / column_run;
  const long column_lanes =
      std::min(kWarp / row_lanes,
               std::max(power_below(for_a_line), power_above(pieces(p.count, most_columns))));
  const Axis columns = tiled(p.count, column_lanes, column_run, most_columns);

  const long steps = std::clamp(power_below(kLoadBytes / step_bytes(p, rows, columns)), 1L, 4L);
  // A slice needs enough strips to pay for adding up its sums with the others'.
  const long least_strips = std::max(4L, rows.each * columns.each);
  const long slices = std::min(kWarp / (row_lanes * column_lanes),
                               power_above(pieces(pattern.strips, least_strips * pattern.tasks)));
  Schedule schedule{std::nullopt, rows, columns, slices, steps, {}};
  const long threads = block_threads(p.hardware.dialect);
  schedule.grid.threads[0] = threads;
  schedule.grid.blocks[0] =
      pieces(item_count(p, schedule), threads / (row_lanes * column_lanes * slices));
  return schedule;
}

std::optional<Instruction> instruction_for(const Problem& p) {
  const Hardware& hardware = p.hardware;
  if (hardware.dialect != Dialect::Cuda || hardware.generation < 80) return std::nullopt;
  if (p.pattern.type == Type::Float16) return Instruction{16, 16, "f16"};
  if (p.pattern.type == Type::Float32 && hardware.allows_tf32) return Instruction{16, 8, "tf32"};
  if (p.pattern.type != Type::Float64) return std::nullopt;
  // The shallowest shapes, since they pad a row the least.
  return Instruction{hardware.generation >= 90 && p.count > 8 ? 16 : 8, 4, "f64"};
}

/// Of all the multiply-adds in the matrix instructions, those that the product needs.
double useful_share(const Problem& p, const Instruction& instruction) {
  const Pattern& pattern = p.pattern;
  long padded_strips = pattern.strips;
  for (long length = 0; length < kDeepestInstruction; ++length)
    padded_strips += pattern.remainders[length] * (rounded_up(length, instruction.k) - length);
  const auto ratio = [](long used, long all) {
    return static_cast<double>(used) / static_cast<double>(all);
  };
  return ratio(pattern.strips, padded_strips) *
         ratio(pattern.height, rounded_up(pattern.height, 8)) *
         ratio(p.count, rounded_up(p.count, instruction.m));
}

bool pays(const Problem& p, const Instruction& instruction) {
  // The other generations have few float64 units, and cannot afford to multiply padding.
  const int generation = p.hardware.generation;
  if (p.pattern.type == Type::Float64 && generation != 80 && generation != 90 && generation != 100)
    return false;
  return p.count > 4 && useful_share(p, instruction) >= kLeastPayingShare;
}

Schedule tensor_schedule(const Problem& p, const Instruction& instruction) {
  const Pattern& pattern = p.pattern;
  // A long run must not make a tile that needs more instructions.
  const auto shortened = [](long run, long length, long edge) {
    while (rounded_up(length, 8 * run) > rounded_up(length, edge)) run /= 2;
    return run;
  };
  const long row_run = shortened(std::min(widest_row_run(pattern), 4L), pattern.height, 8);
  const Axis rows = tiled(pattern.height, 8, row_run, 4);

  const long depth = instruction.k / 4;
  const long most_sums = kTensorSumBytes / std::max(sum_bytes(pattern.type), 8L);
  const long most_columns = std::min(power_below(most_sums / (2 * rows.each)), 8L);
  const long widest = std::min(widest_run(p, p.x, input_bytes(pattern.type)), most_columns);
  const long column_run = shortened(widest, p.count, instruction.m);
  // The addresses and guards of more than four runs would spill.
  const Axis columns =
      tiled(p.count, 8, column_run, std::min(most_columns, 4 * column_run), instruction.m / 8);

  const long steps = std::clamp(power_below(kLoadBytes / step_bytes(p, rows, columns)), depth, 8L);
  Schedule schedule{instruction, rows, columns, 4, steps, {}};
  const long items = item_count(p, schedule);
  const long warps = std::min(items, block_threads(Dialect::Cuda) / kWarp);
  schedule.grid.threads[0] = warps * kWarp;
  schedule.grid.blocks[0] = items / warps;
  return schedule;
}

class Definitions {
 public:
  Definitions(std::string_view kernel, Type type, Dialect dialect)
      : text_(fmt::format("/* A block-sparse product: {} */\n", kernel)) {
    const bool is_single = type != Type::Float64 && type != Type::Complex128;
    add("PART", is_single ? "float" : "double");
    add("AS_PART(word)", is_single ? "LV_AS_FLOAT((int)(word))" : "LV_AS_DOUBLE(word)");
    flag("IS_COMPLEX", is_complex(type)).flag("IS_HALF", type == Type::Float16);
    flag("IS_CUDA", dialect == Dialect::Cuda).flag("IS_HIP", dialect == Dialect::Hip);
  }
  Definitions& add(std::string_view name, const auto& value) {
    text_ += fmt::format("#define {} {}\n", name, value);
    return *this;
  }
  Definitions& flag(std::string_view name, bool value) { return add(name, value ? 1 : 0); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace

std::string KernelText::whole() const {
  return fmt::format("{}{}", definitions, fmt::join(body, ""));
}

std::atomic<TensorCores>& tensor_cores() {
  static std::atomic<TensorCores> choice = TensorCores::WhereTheyPay;
  return choice;
}

Schedule schedule_for(const Problem& problem) {
  const TensorCores choice = tensor_cores();
  const std::optional<Instruction> instruction = instruction_for(problem);
  if (instruction && choice != TensorCores::Never &&
      (choice == TensorCores::Always || pays(problem, *instruction)))
    return tensor_schedule(problem, *instruction);
  return plain_schedule(problem);
}

KernelText product_kernel(const Problem& p, const Schedule& s) {
  const Pattern& pattern = p.pattern;
  const Dialect dialect = p.hardware.dialect;
  const long bytes = input_bytes(pattern.type);
  const long y_bytes = sum_bytes(pattern.type);
  const long y_run = std::min(s.columns.run, widest_run(p, p.y, y_bytes));

  Definitions d(s.instruction ? "tensor cores" : "plain", pattern.type, dialect);
  d.add("INDEX", pattern.has_wide_indices ? "long" : "int");
  d.add("SIGN", p.conjugates && is_complex(pattern.type) ? "-" : "+");
  d.add("HEIGHT", pattern.height).add("WIDTH", pattern.width);
  d.add("COUNT", p.count <= kMostFixedColumns ? std::to_string(p.count) : "count");
  d.flag("HAS_WHOLE_TILES", p.count % s.columns.tile() == 0);
  d.add("ROW_LANES", s.rows.lanes).add("ROWS", s.rows.each).add("ROW_RUN", s.rows.run);
  d.add("COLUMN_LANES", s.columns.lanes).add("COLUMNS", s.columns.each);
  d.add("COLUMN_RUN", s.columns.run).add("Y_RUN", y_run);
  d.add("SLICES", s.slices).add("STEPS", s.steps).add("THREADS", block_threads(dialect));
  d.add("X_COLUMN", p.x.column_stride == 1 ? "1" : "x_column");
  d.add("Y_COLUMN", p.y.column_stride == 1 ? "1" : "y_column");
  // A complex number may be aligned only as its parts are.
  d.add("A_ALIGNMENT", s.rows.run * bytes);
  d.add("X_ALIGNMENT", std::min(s.columns.run * bytes, alignment_of(p.x, dialect)));
  d.add("Y_ALIGNMENT", std::min(y_run * y_bytes, alignment_of(p.y, dialect)));
  if (s.instruction) d.add("MMA_M", s.instruction->m).add("MMA_K", s.instruction->k);
  return {d.text(), {kArithmetic, kTiles, s.instruction ? kTensorProduct : kPlainProduct}};
}

KernelText sum_of_parts_kernel(Type type, Dialect dialect) {
  return {Definitions("parts", result_type(type), dialect).add("THREADS", kHelperThreads).text(),
          {kArithmetic, kSumOfParts}};
}

KernelText row_major_copy_kernel(Type type, Dialect dialect) {
  Definitions d("copy", type, dialect);
  return {d.add("THREADS", kHelperThreads).add("SIDE", kCopyTile).text(),
          {kArithmetic, kRowMajorCopy}};
}

std::string describe(const Problem& p, const Schedule& s) {
  const auto warps = static_cast<long>(s.grid.block_count() * s.grid.threads[0]) / kWarp;
  const long rows = std::min(s.rows.tile(), p.pattern.height);
  const long columns = std::min(s.columns.tile(), p.count);
  std::string text;
  if (const auto& instruction = s.instruction) {
    text = fmt::format(
        "kernel: tensor cores, mma.sync m{}n8k{} on {}\n"
        "useful share of its multiply-adds: {:.1f}%\n"
        "warps: {}, none idle, each with a tile of {} x {}\n",
        instruction->m, instruction->k, instruction->input, 100 * useful_share(p, *instruction),
        warps, rows, columns);
  } else {
    text = fmt::format(
        "kernel: plain, without tensor cores\n"
        "warps: {}, in teams of {} threads, each team with a tile of {} x {}\n",
        warps, s.rows.lanes * s.columns.lanes * s.slices, rows, columns);
  }
  const long bytes = input_bytes(p.pattern.type);
  text +=
      fmt::format("loads: {} bytes from A, {} from X", s.rows.run * bytes, s.columns.run * bytes);
  if (p.pattern.split_rows > 0)
    text += fmt::format("\nlong block rows that are split: {}", p.pattern.split_rows);
  return text;
}

}  // namespace levada::sparse::device
