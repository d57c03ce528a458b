#include <alloca.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/native/abi.h"
#include "runtime/native/call.hpp"
#include "runtime/native/lifetime.hpp"
#include "runtime/native/nest.h"
#include "runtime/native/overlap.hpp"
#include "runtime/native/rows.hpp"
#include "runtime/native/stack.hpp"
#include "runtime/native/tally.hpp"
#include "runtime/native/team.hpp"

namespace levada::runtime::native {
namespace {

/// More than these would take too much of the user's stack.
constexpr long kMostOperands = 256;

// The work, in additions, that it takes to repay the handling of rows through pointers.
constexpr double kWorkToFindARow = 32;
constexpr double kWorkToPackARow = 1000;
constexpr double kWorkToPackAByte = 4;

std::span<const levada_axis> axes_of(const levada_operand& operand) {
  return {operand.axes, static_cast<std::size_t>(operand.rank)};
}

bool is_empty(const levada_operand& operand) {
  return std::ranges::any_of(axes_of(operand), [](const auto& axis) { return axis.extent <= 0; });
}

bool follows_pointers(const levada_operand& operand) {
  return std::ranges::any_of(axes_of(operand), [](const auto& axis) { return axis.follows != 0; });
}

bool is_written(const levada_operand& operand) { return (operand.flags & LEVADA_WRITTEN) != 0; }

/// One call of a nest. Those steps that can decline it return LEVADA_RAN or else the cause.
class Run {
 public:
  Run(const levada_nest& nest, std::span<const levada_operand> operands, const levada_cell* scalars,
      levada_cell* results)
      : nest_(nest),
        operands_(operands),
        arrays_(operands.first(std::strlen(nest.reaches))),
        scalars_(scalars),
        results_(results) {}

  int attempt() {
    // Optimized code may compute what the original would not have.
    if (traps_on_floats()) return LEVADA_UNFIT;
    if (!has_room_on_stack() || std::ssize(operands_) > kMostOperands) return LEVADA_UNFIT;
    const TeamClaim claim(has(LEVADA_USES_THREADS));
    if (has(LEVADA_NEEDS_THREADS) && !claim.has_threads()) return LEVADA_NO_THREADS;

    long cells = nest_.scalars + 1;
    for (const levada_operand& array : arrays_) cells += 1 + 2L * array.rank;
    arguments_ = {static_cast<levada_cell*>(alloca(cells * sizeof(levada_cell))),
                  static_cast<std::size_t>(cells)};
    std::copy_n(scalars_, nest_.scalars, arguments_.end() - nest_.scalars - 1);
    return std::ranges::any_of(operands_, follows_pointers) ? run_on_rows() : run_in_place();
  }

  int form() const { return form_; }

 private:
  bool has(int flag) const { return (nest_.flags & flag) != 0; }

  bool has_table(long array) const { return nest_.reaches[array] < 'a'; }
  Reach reach_of(long array) const {
    return Reach{static_cast<char>(nest_.reaches[array] | ('a' - 'A'))};
  }

  /// False if an element is not aligned.
  bool pass_arrays(std::span<const levada_operand> arrays) {
    auto cell = arguments_.begin();
    bool is_aligned = true;
    for (const levada_operand& array : arrays) {
      const int shift = __builtin_ctz(array.element_bytes);
      long offsets = reinterpret_cast<long>(array.origin);
      (cell++)->reference = {0, array.origin};
      for (const levada_axis& axis : axes_of(array)) (cell++)->integer = std::max(axis.extent, 0L);
      for (const levada_axis& axis : axes_of(array)) {
        cell->integer = axis.stride >> shift;
        if (axis.follows != 0) cell->reference.address = reinterpret_cast<void*>(axis.offset);
        ++cell;
        if (axis.extent > 1) offsets |= axis.stride;
      }
      is_aligned &= (offsets & (array.element_bytes - 1)) == 0 || is_empty(array);
    }
    return is_aligned;
  }

  int launch(std::span<const levada_operand> arrays) {
    if (!pass_arrays(arrays)) return LEVADA_UNFIT;
    arguments_.back().integer = 0;
    const int status = nest_.launch != nullptr ? nest_.launch(&nest_, arguments_.data(), results_)
                                               : call(nest_.entry, arguments_.data(), results_);
    if (status >= 0) {
      form_ = status;
      return LEVADA_RAN;
    }
    if (status == LEVADA_DECLINED || std::ranges::none_of(arrays_, is_written)) return LEVADA_UNFIT;
    dprintf(STDERR_FILENO, "levada: the loop at %s cannot go on: %s\n", nest_.place,
            status == LEVADA_OUT_OF_MEMORY ? "there is no memory for its temporary arrays"
                                           : "its compiled code has failed");
    std::abort();
  }

  int run_in_place() {
    auto* shapes = static_cast<Shape*>(alloca(operands_.size() * sizeof(Shape) + 1));
    auto* pieces = static_cast<Piece*>(alloca(operands_.size() * sizeof(Piece) + 1));
    std::size_t count = 0;
    for (const levada_operand& operand : operands_) {
      if (is_empty(operand)) continue;
      const auto origin = reinterpret_cast<long>(operand.origin);
      Shape& shape = shapes[count];
      if (origin < -kFarthest || origin > kFarthest ||
          !shape.assign(axes_of(operand), operand.element_bytes))
        return LEVADA_UNFIT;
      pieces[count++] = {origin - shape.below, &shape, is_written(operand)};
    }
    return may_clash({pieces, count}) ? LEVADA_OVERLAP : launch(arrays_);
  }

  double work() {
    if (!has(LEVADA_TELLS_WORK) || has(LEVADA_ALWAYS_PACKS)) return __builtin_inf();
    pass_arrays(arrays_);
    arguments_.back().integer = 1;
    return call(nest_.entry, arguments_.data(), results_) >= 0 ? results_[0].parts[0] : 0;
  }

  int run_on_rows() {
    const double work_to_do = work();
    double cost = 0;
    for (const levada_operand& operand : operands_)
      cost += kWorkToFindARow * static_cast<double>(row_count(operand));
    Room<Rows> found;
    if (cost > work_to_do || !found.make(std::ssize(operands_))) return LEVADA_SCATTERED_ROWS;

    long piece_count = 0;
    for (long n = 0; n < found.size(); ++n) {
      const levada_operand& operand = operands_[n];
      const bool is_array = n < std::ssize(arrays_);
      if (is_empty(operand) && is_array && has_table(n)) return LEVADA_UNFIT;
      if (is_empty(operand)) continue;
      if (!found[n].find(operand, is_array ? reach_of(n) : Reach::AsWritten))
        return LEVADA_SCATTERED_ROWS;
      piece_count += found[n].piece_count();
      if (!is_array || has_table(n) || found[n].is_strided()) continue;
      cost += kWorkToPackARow * static_cast<double>(row_count(operand)) +
              kWorkToPackAByte * found[n].packed_bytes();
      if ((operand.flags & LEVADA_MOVABLE) == 0 || cost > work_to_do) return LEVADA_SCATTERED_ROWS;
    }

    Room<Piece> pieces;
    Room<levada_operand> arrays;
    if (!pieces.make(piece_count) || !arrays.make(std::ssize(arrays_))) return LEVADA_UNFIT;
    Piece* end = pieces.items().data();
    for (long n = 0; n < found.size(); ++n) {
      if (!is_empty(operands_[n])) end = found[n].write_pieces(end);
    }
    if (may_clash({pieces.items().data(), end})) return LEVADA_OVERLAP;

    for (long n = 0; n < arrays.size(); ++n) {
      arrays[n] = arrays_[n];
      if (is_empty(arrays_[n])) continue;
      if (has_table(n) ? !found[n].make_table() : !found[n].is_strided() && !found[n].pack())
        return LEVADA_SCATTERED_ROWS;
      arrays[n] = found[n].placed();
    }
    const int outcome = launch(arrays.items());
    if (outcome == LEVADA_RAN) std::ranges::for_each(found.items(), &Rows::unpack);
    return outcome;
  }

  const levada_nest& nest_;
  std::span<const levada_operand> operands_;
  std::span<const levada_operand> arrays_;
  const levada_cell* scalars_;
  levada_cell* results_;
  std::span<levada_cell> arguments_;
  int form_ = -1;
};

}  // namespace
}  // namespace levada::runtime::native

int levada_native_run(const levada_nest* nest, const levada_operand* operands, long operand_count,
                      const levada_cell* scalars, levada_cell* results) {
  using namespace levada::runtime::native;
  if (!is_open() || nest->version != LEVADA_NEST_VERSION) return -1;
  const int error = errno;
  Run run(*nest, {operands, static_cast<std::size_t>(operand_count)}, scalars, results);
  count(*nest, run.attempt());
  errno = error;
  return run.form();
}
