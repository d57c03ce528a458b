#pragma once

#include "codegen/printer.hpp"

namespace levada::codegen {

/// The whole file for a verified program.
CSource print_program(const ir::Program& program, const Target& target);

void print(Printer& printer, const ir::Call& call);
void print(Printer& printer, const ir::Routine& routine);
void print(Printer& printer, const ir::Return& exit);

}  // namespace levada::codegen
