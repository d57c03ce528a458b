#pragma once

#include <functional>
#include <optional>

#include "analysis/effects.hpp"
#include "array/operand.hpp"

namespace levada::array {

/// What the nodes just before the builder's place tell about the content of arrays.
class History {
 public:
  explicit History(const Builder& builder);

  /// Just before the node at that position.
  using Moment = std::size_t;
  Moment now() const { return nodes_.size(); }
  std::optional<Moment> definition_of(Expr symbol) const;
  bool is_unchanged(ir::Container container, Moment since) const;

  struct Tracing {
    /// Whether to replace a load, which is `depth` arrays away from the start, with its formula.
    std::function<bool(const ir::Memlet& source, int depth)> follows;
    /// What an index that a formula loads is known to be.
    std::function<std::optional<Expr>(const ir::Memlet& source)> index_in = nullptr;
  };
  /// A graph that gives now what `value` gave at `moment`.
  std::optional<Value> trace(const Value& value, Moment moment, const Tracing& tracing) const;

 private:
  class Tracer;
  /// The last node before `moment` that may write `container`.
  std::optional<Moment> last_write(ir::Container container, Moment moment) const;
  bool may_share(ir::Container first, ir::Container second) const;

  const Builder& builder_;
  std::vector<ir::NodePtr> nodes_;
  std::vector<analysis::Effects> effects_;
};

}  // namespace levada::array
