#include "driver/scheduling.hpp"

#include <algorithm>

#include "ir/walk.hpp"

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

}  // namespace levada::driver
