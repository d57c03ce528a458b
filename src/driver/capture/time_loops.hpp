#pragma once

#include <functional>
#include <span>
#include <vector>

#include "driver/capture/items.hpp"
#include "driver/regions/outline.hpp"

// A loop that would run for long is recorded only as far as its first steps.
namespace levada::driver {

using TimeLoopRewrite =
    std::function<ir::NodePtr(const ir::NodePtr& loop, std::span<const ir::NodePtr> before)>;

/// Rewrites the outermost sequential nests whose steps are alike, in the order of the text.
/// `before` has the nodes whose definitions are in scope at the loop, and starts out with
/// `earlier`.
std::vector<ir::NodePtr> map_time_loops(std::span<const ir::NodePtr> nodes,
                                        std::vector<ir::NodePtr> earlier,
                                        const TimeLoopRewrite& rewrite);

/// What the loop has changed, between two of its steps.
Exit state_between_steps(const ir::Function& function, const ir::NodePtr& loop,
                         std::span<const ir::NodePtr> before, const Labels& labels,
                         const Scaffold& make);

/// The most steps that a `For` or a `While` takes.
ir::Expr steps_of(const ir::Node& loop);

/// A `For` over at most `count` steps of the loop, after its first `skipped`. A `Break` of the loop
/// goes to `left`.
ir::NodePtr some_steps(const ir::Node& loop, ir::Expr skipped, ir::Expr count, ir::NodeId left,
                       ir::Names& names);

}  // namespace levada::driver
