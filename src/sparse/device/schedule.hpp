#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/device/adapter.hpp"
#include "sparse/operands.hpp"

// Picks a product's kernel and its tiles, from sizes alone.
namespace levada::sparse::device {

constexpr long pieces(long length, long piece) { return (length + piece - 1) / piece; }
constexpr long rounded_up(long length, long piece) { return pieces(length, piece) * piece; }

inline constexpr long kDeepestInstruction = 16;

/// What a schedule depends on in a matrix. panels.hpp explains the terms.
struct Pattern {
  Type type;
  long height;
  long width;
  bool has_wide_indices = false;
  long tasks = 0;
  long strips = 0;
  long split_rows = 0;
  /// How many tasks have each length, modulo `kDeepestInstruction`.
  std::array<long, kDeepestInstruction> remainders = {};

  void add_task(long length) {
    ++tasks;
    strips += length;
    ++remainders[length % kDeepestInstruction];
  }
};

/// X or Y as a kernel sees it.
struct View {
  runtime::device::Place first;
  long row_stride;
  long column_stride;
};

struct Hardware {
  runtime::device::Dialect dialect;
  int generation = 0;  ///< CUDA's compute capability, such as 90.
  bool allows_tf32 = false;
};

struct Problem {
  const Pattern& pattern;
  Hardware hardware;
  long count;
  View x;
  View y;
  bool conjugates = false;
};

/// A kernel's text is its definitions and then its body. The definitions serve as its name.
struct KernelText {
  std::string definitions;
  std::array<std::string_view, 3> body;

  std::string whole() const;
};

/// One `mma.sync`, whose n is always 8.
struct Instruction {
  long m;
  long k;
  std::string_view input;
};

/// How a team shares one axis of its tile.
struct Axis {
  long lanes;
  long each;  ///< Elements for one lane.
  long run;   ///< Of those, how many are one load.

  long tile() const { return lanes * each; }
};

struct Schedule {
  std::optional<Instruction> instruction;  ///< Empty without tensor cores.
  Axis rows;
  Axis columns;
  long slices;  ///< Lanes along the strips.
  long steps;   ///< Strips that a lane loads at a time.
  runtime::device::Grid grid;
};

/// There must be a task and a column.
Schedule schedule_for(const Problem& problem);
KernelText product_kernel(const Problem& problem, const Schedule& schedule);
std::string describe(const Problem& problem, const Schedule& schedule);

/// The threads in a block of the two kernels below, and the side of the second one's tiles.
inline constexpr long kHelperThreads = 128;
inline constexpr long kCopyTile = 32;
KernelText sum_of_parts_kernel(Type type, runtime::device::Dialect dialect);
KernelText row_major_copy_kernel(Type type, runtime::device::Dialect dialect);

/// For tests and benchmarks: whether to use tensor cores wherever they can be, or nowhere.
enum class TensorCores : std::uint8_t { WhereTheyPay, Always, Never };
std::atomic<TensorCores>& tensor_cores();

}  // namespace levada::sparse::device
