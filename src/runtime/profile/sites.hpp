#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace levada::runtime::profile {

/// How a region is timed, and whose counters it is read with. The last four are for overheads.
enum class EventKind : std::uint8_t {
  None,
  Host,
  Device,
  Transfer,
  Call,
  Python,
  Compilation,
  Waiting,
};

/// A place in a program whose runs are timed.
struct Site {
  std::string name;
  EventKind kind;
  std::optional<std::uint32_t> node = {};
  /// Files and lines. The first is the node's own.
  std::vector<std::pair<std::string, std::uint32_t>> lines = {};
  int parent = -1;  ///< The site of the loop that it is in, if any.
  bool is_counted = true;
  bool is_rounded_up = false;  ///< Some branches on indices count as always taken.
  bool has_looked_up_runs = false;
  bool has_all_flops = true;
  bool calls_out = false;  ///< To a library, or to a function that recurses.
  bool is_opaque = false;  ///< What such a call touches may be most of its bytes.
};

struct SiteTable {
  std::vector<Site> sites;
  std::string description;  ///< Whatever the front end wants to know of the program later.
};

/// The positions of the sites that each program starts with.
enum : std::uint8_t { kCallSite, kBuildSite, kWaitingSite, kResultsSite };

inline std::vector<Site> common_sites() {
  return {{"outside the regions", EventKind::Call},
          {"compiling kernels", EventKind::Compilation},
          {"launching, and waiting for the device", EventKind::Waiting},
          {"transfer of the results", EventKind::Transfer}};
}

}  // namespace levada::runtime::profile
