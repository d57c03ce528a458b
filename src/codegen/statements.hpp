#pragma once

#include <string>

#include "codegen/printer.hpp"

namespace levada::codegen {

void print_node(Printer& printer, const ir::Node& node);

/// Enters a failure in the program's table, and gives its number.
std::size_t add_failure_site(Printer& printer, const ir::Failure& failure, ir::Location location);

/// Prints the nodes of a sequence into the current C block.
void print_body(Printer& printer, const ir::NodePtr& sequence);

/// Prints one iteration of a loop, in which `index` holds the index.
void print_iteration(Printer& printer, const ir::Node& loop, const Variable& index);

/// Prints a C loop over [`begin`, `end`), which are names or literals, after `pragma` if given.
void print_loop(Printer& printer, const ir::Node& loop, const std::string& begin,
                const std::string& end, std::string_view pragma = {});

/// Whether a loop may run for ages, in iterations that are too brief to poll for interrupts.
bool needs_blocks(const Printer& printer, const ir::Node& loop);

/// Prints a loop that moves the variable `index` up to `end`, and polls between blocks of steps.
void print_in_blocks(Printer& printer, const std::string& index, const std::string& end, int step,
                     const std::function<void()>& contents);

/// Leaves the function if the user has interrupted it. A vector loop or a kernel is not
/// interrupted.
void poll_interrupt(Printer& printer);

}  // namespace levada::codegen
