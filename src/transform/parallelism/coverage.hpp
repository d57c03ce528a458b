#pragma once

#include <span>
#include <vector>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"
#include "transform/boxes.hpp"

namespace levada::transform {

/// Which elements of an array some code has surely written by the time that it reads them. Each
/// answer errs towards "no". The code may reach the array under its own name only.
class Coverage {
 public:
  /// `facts` hold on entry to `body`.
  Coverage(const ir::NodePtr& body, const sym::Facts& facts, ir::Container array,
           const ir::Layout& layout, ir::Names& names);

  /// The margins of the array that the code never writes, up to a few elements.
  const Frame& untouched() const { return untouched_; }
  /// The array without those margins.
  Box core() const;
  /// Whether each element of `box` that the code reads is one that it wrote earlier.
  bool writes_before_reading(const Box& box);
  /// Whether the code writes each element of `box`, where `facts` hold.
  bool writes_all(const Box& box, const sym::Facts& facts);

 private:
  /// The elements whose subscripts, put in for `element_`, make each of these at least zero.
  using Region = std::vector<ir::Expr>;
  using Regions = std::vector<Region>;
  struct Read {
    std::vector<ir::Expr> subscripts;
    sym::Facts facts;
    Regions written;
  };

  Regions written_by(const ir::NodePtr& node) const;
  Regions written_by_choice(const ir::IfElse& choice) const;
  void collect(const ir::NodePtr& node, const sym::Facts& facts, Regions written);
  bool is_covered(const Read& read, const Box& box);
  bool is_covered(Region part, std::span<const Region> regions, const sym::Facts& facts);

  ir::NodePtr body_;
  ir::Container array_;
  std::vector<ir::Expr> shape_;
  std::vector<ir::Expr> element_;
  Frame untouched_;
  std::vector<Read> reads_;
  int questions_ = 0;
};

}  // namespace levada::transform
