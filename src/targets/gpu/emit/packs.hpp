#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/aliasing.hpp"
#include "codegen/printer.hpp"

namespace levada::gpu {

/// Lets each thread take a few neighboring iterations of a loop, with one wide access to each
/// array.
class Packs {
 public:
  /// Nothing if the loop does not suit. The arrays in `atomic` are never packed.
  static std::optional<Packs> plan(const codegen::Printer& printer, const ir::Loop& loop,
                                   const analysis::Aliasing& aliasing,
                                   const std::vector<ir::Accumulator>& atomic);

  int width() const { return width_; }

  /// Prints a loop over the whole packs, for thread `first` of `count`, which runs if the arrays
  /// are aligned. It moves the variable `from` past them. `after` gets the name of each pack's
  /// first index.
  void print(codegen::Printer& printer, const std::string& from, const std::string& end,
             std::string_view first, std::string_view count, bool may_unroll,
             const std::function<void(const std::string&)>& after) const;

 private:
  struct Stream {
    ir::Memlet element;
    bool is_read = false;
    bool is_written = false;
  };

  explicit Packs(const ir::Loop& loop) : loop_(loop) {}
  int bytes(const Stream& stream) const {
    return width_ * ir::size_in_bytes(stream.element.container.dtype);
  }
  void print_pack(codegen::Printer& printer, const codegen::Variable& index) const;

  const ir::Loop& loop_;
  std::vector<Stream> streams_;
  int width_ = 1;
};

}  // namespace levada::gpu
