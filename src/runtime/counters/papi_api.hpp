#pragma once

// The functions of PAPI that Levada calls. A row has the name, the result and the parameters.
// tests/runtime/counter_headers_test.cpp checks the rows and the constants against papi.h.
// clang-format off
#define LEVADA_PAPI_FUNCTIONS(X)                                                                   \
  X(PAPI_library_init, int, (int))                                                                 \
  X(PAPI_thread_init, int, (unsigned long (*)()))                                                  \
  X(PAPI_register_thread, int, ())                                                                 \
  X(PAPI_strerror, char*, (int))                                                                   \
  X(PAPI_enum_event, int, (int*, int))                                                             \
  X(PAPI_event_code_to_name, int, (int, char*))                                                    \
  X(PAPI_event_name_to_code, int, (const char*, int*))                                             \
  X(PAPI_create_eventset, int, (int*))                                                             \
  X(PAPI_assign_eventset_component, int, (int, int))                                               \
  X(PAPI_attach, int, (int, unsigned long))                                                        \
  X(PAPI_add_event, int, (int, int))                                                               \
  X(PAPI_start, int, (int))                                                                        \
  X(PAPI_read, int, (int, long long*))                                                             \
  X(PAPI_stop, int, (int, long long*))                                                             \
  X(PAPI_cleanup_eventset, int, (int))                                                             \
  X(PAPI_destroy_eventset, int, (int*))

#define LEVADA_PAPI_CONSTANTS(X)                                                                   \
  X(kInvalid, PAPI_EINVAL, -1)                                                                     \
  X(kConflict, PAPI_ECNFLCT, -8)                                                                   \
  X(kNoSet, PAPI_NULL, -1)                                                                         \
  X(kFirstPreset, PAPI_PRESET_MASK, static_cast<int>(0x80000000))                                  \
  X(kEveryEvent, PAPI_ENUM_EVENTS, 0)                                                              \
  X(kNameBytes, PAPI_MAX_STR_LEN, 128)
// clang-format on

namespace levada::runtime::counters::papi {

#define LEVADA_CONSTANT(ours, theirs, value) inline constexpr int ours = value;
LEVADA_PAPI_CONSTANTS(LEVADA_CONSTANT)
#undef LEVADA_CONSTANT

constexpr int version(int major, int minor) { return major << 24 | minor << 16; }

}  // namespace levada::runtime::counters::papi
