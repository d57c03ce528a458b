#pragma once

#include <utility>
#include <vector>

#include "ir/program.hpp"

// Whether the returns of the entry function fit the forms of its results. Each throws a `Fault`.
namespace levada::ir::verification {

/// The type of an operand of a return, and whether it is a memlet.
using OperandType = std::pair<DType, bool>;

std::vector<OperandType> operand_types(const Form& form);

/// Without it, a caller could take a number for an address, or read cells that were never written.
void check_against_form(const Return& exit, const std::vector<std::vector<OperandType>>& forms);

}  // namespace levada::ir::verification
