#pragma once

#include <string>

#include "codegen/printer.hpp"

namespace levada::codegen {

/// A C expression for `expr`. Each compound atom is computed first, once in a scope.
std::string print_index(Printer& printer, ir::Expr expr);
/// The same as a name or a literal of type `long`.
std::string name_index(Printer& printer, ir::Expr expr);

/// Computes the divisions under `body` whose symbols are all in scope already. A C compiler leaves
/// them in a loop because they might trap, and then cannot vectorize it.
void hoist_divisions(Printer& printer, const ir::NodePtr& body);

}  // namespace levada::codegen
