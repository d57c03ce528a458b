#include "targets/gpu/generate.hpp"

#include "device_abi_text.hpp"
#include "runtime/abi.h"
#include "runtime/device/abi.h"
#include "targets/cpu/generate.hpp"
#include "targets/gpu/emit/host.hpp"
#include "targets/gpu/survey.hpp"
#include "targets/regions/instrument.hpp"

namespace levada::gpu {

using codegen::Printer;

namespace {

runtime::profile::EventKind event_kind(const ir::Node& node) {
  using runtime::profile::EventKind;
  static const auto on_host = cpu::target().event_kind;
  if (is_kernel(node)) return EventKind::Device;
  const auto* transfer = node.as<ir::Transfer>();
  return transfer && transfer->need != ir::Need::Reserve ? EventKind::Transfer : on_host(node);
}

}  // namespace

codegen::CSource generate(const ir::Program& program, std::vector<runtime::profile::Site>* sites,
                          std::vector<KernelText>* kernels) {
  std::map<std::uint32_t, Surroundings> surroundings;
  codegen::Target target = cpu::target();
  target.header = codegen::kDeviceAbiText;
  target.event_kind = event_kind;
  target.prologue = admit_arguments;
  target.products.emplace(ir::ProductImplementation::Device, emit_product);
  target.loops.emplace(
      codegen::ScheduleKind::Spread, [&](Printer& printer, const codegen::ParallelLoop& parallel) {
        if (parallel.schedule.spread == ir::Spread::Batch)
          return emit_batch(printer, parallel.loop);
        const auto around =
            surroundings.try_emplace(printer.function, printer.program.functions[printer.function])
                .first;
        const Kernel kernel =
            write_kernel(printer, ir::with_kind(parallel.node, parallel.node.kind), around->second);
        emit_launch(printer, parallel.node, kernel);
        if (kernels)
          kernels->push_back({kernel.source, (kernel.flags & LEVADA_HAS_TEAMS) != 0,
                              kernel.for_team.bytes + kernel.for_lane.bytes != 0});
      });
  target.takes_over = [](Printer& printer, const ir::Node& node) {
    if (const auto* transfer = node.as<ir::Transfer>()) emit_transfer(printer, *transfer);
    if (const auto* choose = node.as<ir::Choose>()) emit_choice(printer, *choose);
    return node.as<ir::Transfer>() || node.as<ir::Choose>();
  };
  return regions::print_program(program, target, sites);
}

}  // namespace levada::gpu
