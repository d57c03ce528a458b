#pragma once

namespace levada::runtime::native {

/// Whether a nest's tiles fit on this stack, where the original loop may need none of it. False on
/// that of a fiber or a signal handler, whose size nobody tells.
bool has_room_on_stack();

}  // namespace levada::runtime::native
