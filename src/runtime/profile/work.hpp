#pragma once

#include <span>

namespace levada::runtime::profile {

/// What one run of a region did.
struct Work {
  long single_flops = 0;
  long double_flops = 0;
  long bytes = 0;  ///< The different ones that it read, plus those that it wrote.
  long read_bytes = 0;
  long doubtful_bytes = 0;
  long working_set = 0;
};

/// From the words of `levada_runtime::leave_region`. Memory that several buffers share counts once.
Work work_from(int buffers, const long* words);

}  // namespace levada::runtime::profile
