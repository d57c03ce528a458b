#include "targets/cpu/generate.hpp"

#include <algorithm>

#include "machine/capacities.hpp"
#include "machine/cpu.hpp"
#include "targets/cpu/emit.hpp"
#include "targets/cpu/toolchain.hpp"
#include "targets/regions/instrument.hpp"

namespace levada::cpu {
namespace {

runtime::profile::EventKind event_kind(const ir::Node& node) {
  using runtime::profile::EventKind;
  const auto* routine = node.as<ir::Routine>();
  const bool takes_arrays =
      routine && std::ranges::any_of(routine->arguments, [](const ir::Operand& operand) {
        return std::holds_alternative<ir::Memlet>(operand);
      });
  return is_loop(node) || node.as<ir::Product>() || node.as<ir::SparseProduct>() ||
                 node.as<ir::Call>() || takes_arrays
             ? EventKind::Host
             : EventKind::None;
}

}  // namespace

codegen::Target target() {
  using codegen::ScheduleKind;
  return {
      .loops = {{ScheduleKind::Serial, emit_local_loop},
                {ScheduleKind::Vector, emit_local_loop},
                {ScheduleKind::Threaded, emit_threaded_loop}},
      .products = {{ir::ProductImplementation::Blas, emit_blas_product},
                   {ir::ProductImplementation::OwnKernels, emit_blas_product},
                   {ir::ProductImplementation::Library, emit_blas_product}},
      .sparse_product = emit_sparse_product,
      .event_kind = event_kind,
      .has_vector_version = has_vector_version,
      .has_fma = machine::has_fma(),
      .most_parts = machine::capacities().processors,
  };
}

codegen::CSource generate(const ir::Program& program, std::vector<runtime::profile::Site>* sites) {
  return regions::print_program(program, target(), sites);
}

}  // namespace levada::cpu
