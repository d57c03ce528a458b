#pragma once

#include <functional>
#include <string>
#include <vector>

#include "driver/capture/items.hpp"
#include "driver/regions/outline.hpp"

namespace levada::driver {

/// A region as a program of its own. Its items use the names of the function that it is from.
struct Cutout {
  ir::Program program;
  std::vector<Item> inputs;
  std::vector<Exit> exits;  ///< In the order of `with_exits`, and of the program's forms.
  /// The name of a parameter that it needs but that cannot be saved, if there is one.
  std::optional<std::string> handle;
};

/// `outline` is of the program's entry. New names are drawn from `names`.
Cutout cut_out(const ir::Program& program, const Outline& outline, Region region,
               const Labels& labels, ir::Names& names);

/// A cutout's program that returns `state` once one of its time loops has taken as many steps as a
/// new last parameter says. That return has the last form.
ir::Program stopped_early(ir::Program cutout, std::size_t number, const Exit& state,
                          ir::Names& names);

/// `nodes` with each `Return` replaced by what `leave` gives for it, in the order of the text. If
/// control can reach their end, what it gives for null comes last.
std::vector<ir::NodePtr> with_exits(std::span<const ir::NodePtr> nodes,
                                    const std::function<ir::NodePtr(const ir::NodePtr&)>& leave);

}  // namespace levada::driver
