#pragma once

namespace levada::runtime::native {

/// False before the runtime's constructors have run, and after its destructor.
bool is_open();

}  // namespace levada::runtime::native
