#include "driver/scheduling.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "driver/executable.hpp"
#include "driver/pipeline.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"

namespace levada::driver {
namespace {

using namespace ir;

bool needs_device(const Node& node) {
  const Schedule* schedule = node.schedule();
  const auto* product = node.as<Product>();
  return node.as<Transfer>() || node.as<Choose>() ||
         (schedule && schedule->spread != Spread::None) ||
         (product && product->implementation == ProductImplementation::Device);
}

/// A front end that writes tiles may itself ask for dynamic threads and for the own kernels.
bool is_scheduled(const Node& node) {
  const Schedule* schedule = node.schedule();
  const auto* product = node.as<Product>();
  const auto* open = node.as<Open>();
  return node.as<Release>() || (open && open->borrows) ||
         (schedule && (schedule->vector || (schedule->threaded_work && schedule->uniform))) ||
         (product && product->implementation != ProductImplementation::Undecided &&
          product->implementation != ProductImplementation::OwnKernels);
}

}  // namespace

Scheduling scheduling_of(const Program& program) {
  const auto anywhere = [&](bool (*test)(const Node&)) {
    return std::ranges::any_of(
        program.functions, [&](const Function& function) { return any_node(function.body, test); });
  };
  if (anywhere(needs_device)) return Scheduling::ForDevice;
  return anywhere(is_scheduled) ? Scheduling::ForCpu : Scheduling::None;
}

Program scheduled_for(const Program& program, std::string_view target) {
  const bool for_device = target != kCpu;
  const Scheduling scheduling = scheduling_of(program);
  // It does not say whether its author allowed reordering.
  if (scheduling == Scheduling::None)
    return specialize(program, {.reorder = false, .for_device = for_device});
  if ((scheduling == Scheduling::ForDevice) == for_device) return program;
  throw Refusal(fmt::format(
      "it is scheduled for {0}, and the target is '{1}'; give it the target {2}, or take the "
      "program from a function with target='{1}'",
      for_device ? "the CPU" : "a GPU", target,
      for_device ? "'cpu'" : "'cuda', 'hip' or 'opencl'"));
}

}  // namespace levada::driver
