#pragma once

#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "analysis/aliasing.hpp"
#include "symbolic/facts.hpp"
#include "targets/gpu/survey.hpp"
#include "transform/editing.hpp"
#include "transform/parallelism/scatter_form.hpp"
#include "transform/remarks.hpp"

// A plan is code for the host, with kernels in it, that does what one loop does. Each function that
// makes one gives null if it does not apply.
namespace levada::gpu {

/// What the plans for one function share.
struct Planner {
  Planner(const ir::Function& function, ir::Names& given_names,
          const transform::Settings& given_settings);

  /// Appends the definition of a register that starts as `initial`.
  ir::Memlet variable(const ir::Value& initial, const transform::NodeMaker& make,
                      std::vector<ir::NodePtr>& nodes);
  ir::NodePtr branch(const ir::Node& origin, const ir::Value& condition, const ir::NodePtr& then,
                     const ir::NodePtr& otherwise) const;
  /// Runs `device` or `host`, each of which does what `original` does. `width` is that of `Choose`,
  /// and each launch of `device` has that `share` of the work.
  ir::NodePtr choice(const ir::NodePtr& original, const ir::NodePtr& device,
                     const ir::NodePtr& host, const ir::Value& width,
                     const ir::Value& share = ir::floating(1, ir::DType::Float64));
  bool may_overlap(ir::Container first, ir::Container second) const {
    return first == second || aliasing.may_overlap(first, second);
  }

  ir::Names& names;
  const transform::Settings& settings;
  analysis::Aliasing aliasing;
  transform::Layouts layouts;
  std::set<ir::Container> registers;
  transform::ScatterFinder scatters;
  // Of the choices made so far.
  std::set<ir::Container> verdicts;
  std::set<ir::Container> offloaded_origins;
};

/// `root` with `replacement` in the place of the very node `old`.
ir::NodePtr replaced(const ir::NodePtr& root, const ir::NodePtr& old,
                     const ir::NodePtr& replacement);

/// Why a parallel loop cannot be a kernel, in words for the user.
std::optional<std::string_view> obstacle_to_kernel(const ir::NodePtr& nest, const Planner& planner);

/// The loops, from `nest` inwards, whose iterations threads can take without talking to each other.
std::vector<ir::NodePtr> grid_levels(const ir::NodePtr& nest, const Planner& planner);

/// A parallel loop as one kernel: its outer loops go to the grid, and those in their body to teams.
ir::NodePtr as_kernel(const ir::NodePtr& nest, Planner& planner);
/// A kernel that goes through `nest` from the front, and ends once the answer is known.
ir::NodePtr as_search(const ir::NodePtr& nest, Planner& planner);

/// Stencils and transposes read their operands through tiles in shared memory. `plain` is the plan
/// for nests that turn out narrow.
ir::NodePtr with_tiles(const ir::NodePtr& nest, const ir::NodePtr& plain, Planner& planner);
/// Sums that are too few to fill the device are cut into parts, which a second kernel adds up.
ir::NodePtr with_split_sums(const ir::NodePtr& nest, const ir::NodePtr& plain, Planner& planner);

// For a `For`, before which `facts` hold.

/// Atomic updates. If the loop can fail where the caller would see it, a first kernel only checks.
ir::NodePtr plan_scatter(const ir::NodePtr& loop, const sym::Facts& facts, Planner& planner);
/// A kernel finds the iteration that leaves the loop, and the host runs that one.
ir::NodePtr plan_first_match(const ir::NodePtr& loop, const sym::Facts& facts, Planner& planner);
/// Running sums, extremes and counts, and the selection of elements by such a count.
ir::NodePtr plan_scan(const ir::NodePtr& loop, const sym::Facts& facts, Planner& planner);

/// Gives the sequential statements between kernels a kernel of one thread, so that a boundary
/// condition or a source term does not bring a whole array to the host and back.
ir::NodePtr with_short_kernels(const ir::NodePtr& body, Planner& planner);

}  // namespace levada::gpu
