#pragma once

#include "targets/gpu/emit/kernel.hpp"

// The host's side of a program for a device: calls through `levada_device`.
namespace levada::gpu {

void admit_arguments(codegen::Printer& printer, const ir::Function& entry);
void emit_transfer(codegen::Printer& printer, const ir::Transfer& transfer);
void emit_choice(codegen::Printer& printer, const ir::Choose& choose);
void emit_launch(codegen::Printer& printer, const ir::Node& nest, const Kernel& kernel);

void emit_product(codegen::Printer& printer, const ir::Product& product);
/// For a map whose spread is `Batch`.
void emit_batch(codegen::Printer& printer, const ir::Loop& loop);

}  // namespace levada::gpu
