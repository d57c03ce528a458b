#pragma once

#include <string>

#include "codegen/printer.hpp"

// The CPU's entries in the printer's tables.
namespace levada::cpu {

/// A loop that stays on this thread.
void emit_local_loop(codegen::Printer& printer, const codegen::ParallelLoop& parallel);
void emit_threaded_loop(codegen::Printer& printer, const codegen::ParallelLoop& parallel);
void emit_blas_product(codegen::Printer& printer, const ir::Product& product);
void emit_sparse_product(codegen::Printer& printer, const ir::Node& node);

/// The runtime's name for the type of a product, with its flags.
std::string product_type(const ir::Product& product);

/// Runs the iterations [`begin`, `end`) on this thread, with vectors if the schedule has them.
/// The bounds are names or literals.
void emit_stretch(codegen::Printer& printer, const codegen::ParallelLoop& parallel,
                  const std::string& begin, const std::string& end);

}  // namespace levada::cpu
