#include <cstdlib>

// Linked into every test program, so that none sees or changes the developer's own winners.
[[maybe_unused]] static const int isolated = setenv("LEVADA_TUNING_DB", "/dev/null", 1);
// Loops get their threads however busy the machine is.
[[maybe_unused]] static const int fixed = setenv("OMP_DYNAMIC", "false", 1);
