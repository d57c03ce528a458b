#pragma once

#include <nanobind/nanobind.h>

// Each adds one section of python/levada/_core.pyi to the module.
#include "support/error.hpp"

namespace levada::python {

void bind_devices(nanobind::module_& module);
/// Makes it Python's current exception, as a `levada.DeviceError`.
void set_device_error(const DeviceError& error);
void bind_counters(nanobind::module_& module);
void bind_system(nanobind::module_& module);
void bind_program(nanobind::module_& module);
void bind_recipes(nanobind::module_& module);
void bind_capture(nanobind::module_& module);
void bind_drawing(nanobind::module_& module);
void bind_ir(nanobind::module_& module);
void bind_array(nanobind::module_& module);
void bind_tensors(nanobind::module_& module);
void bind_routines(nanobind::module_& module);
void bind_calls(nanobind::module_& module);
void bind_ufunc_loops(nanobind::module_& module);
void bind_sparse(nanobind::module_& module);
void bind_sorting(nanobind::module_& module);
void bind_tuning(nanobind::module_& module);
void bind_replay(nanobind::module_& module);
void bind_standalone(nanobind::module_& module);

}  // namespace levada::python
