#pragma once

#include <nanobind/nanobind.h>

namespace levada::python {

/// What `levada._device_arrays` needs to take and to give arrays in a device's memory.
void bind_device_arrays(nanobind::module_& module);
void bind_sparse_kernels(nanobind::module_& module);

}  // namespace levada::python
