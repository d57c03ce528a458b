#include <cstdlib>

// Linked into every test program, so that none sees or changes the developer's own winners.
[[maybe_unused]] static const int isolated = setenv("LEVADA_TUNING_DB", "/dev/null", 1);
