#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "transform/dense/domain.hpp"
#include "transform/editing.hpp"

// What the writers of finished code share.
namespace levada::transform::dense {

using Nodes = std::vector<ir::NodePtr>;
/// A range for each of some indices.
using Box = std::vector<std::pair<ir::Symbol, Range>>;

inline ir::Expr length_of(Range range) { return range.end - range.begin; }

/// What `domain` asks of all points of a box, or else a little less than it asks of some point.
Domain over_box(const Domain& domain, const Box& box, bool everywhere);

/// Writes loops with their schedules.
class Scribe {
 public:
  using Body = std::function<Nodes(ir::Expr)>;

  Scribe(ir::Names& names, const ir::Node& origin, bool has_threads)
      : names_(names), make_(names, origin), has_threads_(has_threads) {}

  ir::Names& names() const { return names_; }
  const NodeMaker& make() const { return make_; }

  /// Appends a `Let` for what is not simple already.
  ir::Expr named(Nodes& nodes, ir::Expr expr) const;
  Range named(Nodes& nodes, Range range) const;

  ir::NodePtr in_order(Range range, const Body& body) const;
  ir::NodePtr in_any_order(Range range, const Body& body, ir::Schedule schedule = {}) const;
  ir::NodePtr in_vectors(Range range, const Body& body) const;
  ir::NodePtr when(const ir::Value& condition, Nodes then, Nodes otherwise = {}) const;
  ir::NodePtr store(ir::Memlet target, ir::Value value) const;

  /// Runs `body` for just those points of `box` that are in `domain`, in the order of the box.
  ir::NodePtr scan(Domain domain, const Box& box, Nodes body) const;
  /// Runs `body` for all points of a box with two axes.
  ir::NodePtr sweep(const Box& box, const Nodes& body, bool is_contiguous) const;
  /// Does `copy` within `domain`. Unless that `is_whole` of the box, `clear` comes first.
  ir::NodePtr copy_part(const ir::Value& is_whole, const Domain& domain, const Box& box,
                        const Nodes& copy, const Nodes& clear, bool is_contiguous) const;

 private:
  ir::Loop over(Range range, const Body& body) const;

  ir::Names& names_;
  NodeMaker make_;
  bool has_threads_;
};

}  // namespace levada::transform::dense
