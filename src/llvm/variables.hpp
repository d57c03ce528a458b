#pragma once

// The environment variables in which the driver speaks to the plugin. A switch is on at "1".
namespace levada::variables {

inline constexpr const char* kTarget = "_LEVADA_DRIVER_TARGET";
inline constexpr const char* kReorder = "_LEVADA_DRIVER_REORDER";
inline constexpr const char* kInstrument = "_LEVADA_DRIVER_INSTRUMENT";
inline constexpr const char* kThisMachine = "_LEVADA_DRIVER_THIS_MACHINE";
inline constexpr const char* kLinks = "_LEVADA_DRIVER_LINKS";
/// The descriptor of a file, to which the plugin adds a byte when it is loaded.
inline constexpr const char* kWitness = "_LEVADA_DRIVER_WITNESS";

// For tests and debugging.
inline constexpr const char* kMiniature = "_LEVADA_MINIATURE";
inline constexpr const char* kKeepNests = "_LEVADA_KEEP_NESTS";
inline constexpr const char* kTimeLimit = "_LEVADA_TIME_LIMIT";

}  // namespace levada::variables
