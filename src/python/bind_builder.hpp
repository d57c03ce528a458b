#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "ir/dtype.hpp"

namespace levada::python {

/// Raises ValueError for a name that is no dtype's.
ir::DType dtype_from(std::string_view name);

/// The last part of `bind_ir`.
void bind_builder(nanobind::module_& module);

}  // namespace levada::python
