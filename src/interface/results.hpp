#pragma once

#include <span>

#include "codegen/c_source.hpp"
#include "ir/program.hpp"
#include "levada/program.hpp"
#include "runtime/abi.h"

// What a stored program returns and raises.
namespace levada::interface {

/// Throws `Refusal` if a result is no `Value`.
void require_plain_results(const ir::Program& program);

std::size_t cells_of(const ir::Form& form);

/// Takes over the references among `cells`. `inputs` are the arrays that the call was given.
Value take_result(const ir::Form& form, const levada_cell* cells,
                  std::span<const Array* const> inputs);

Raised raised_at(const codegen::FailureSite& site, const levada_cell* values);

}  // namespace levada::interface
