#pragma once

#include <string>

#include "codegen/printer.hpp"

namespace levada::codegen {

/// Prints the nodes of a sequence into the current C block.
void print_body(Printer& printer, const ir::NodePtr& sequence);

/// Prints one iteration of a loop, in which `index` holds the index.
void print_iteration(Printer& printer, const ir::Node& loop, const Variable& index);

/// Prints a C loop over [`begin`, `end`), which are names or literals, after `pragma` if given.
void print_loop(Printer& printer, const ir::Node& loop, const std::string& begin,
                const std::string& end, std::string_view pragma = {});

/// Leaves the function if the user has interrupted it. Parallel loops are not interrupted.
void poll_interrupt(Printer& printer);

}  // namespace levada::codegen
