#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.hpp"
#include "runtime/capture/plan.hpp"
#include "runtime/profile/sites.hpp"

// What the object file of a C loop nest tells the full runtime.
namespace levada::driver {

struct NestArray {
  std::size_t cell;  ///< Its extents and strides follow.
  std::size_t rank;
  std::int64_t item_bytes;
  ir::Reach reach;
  bool is_written;
};

enum class Purpose : std::uint8_t { Run, Profile, CaptureRegions, CaptureWhole };

/// Those with the same purpose and side are tried in order, until one does not decline.
struct NestVersion {
  Purpose purpose;
  bool is_for_device = false;
  runtime::profile::SiteTable sites = {};
  runtime::capture::Plan plan = {};
};

struct NestManifest {
  std::string target;
  std::string place;  ///< Its file and line, for a warning.
  std::size_t argument_cells = 0;
  bool is_exact = true;  ///< See `has_exact_floats`.
  bool has_float32 = false;
  std::string obstacle_to_capture = {};
  std::vector<NestArray> arrays = {};
  std::vector<NestVersion> versions = {};
};

std::string to_json(const NestManifest& manifest);
NestManifest manifest_from_json(std::string_view text);

}  // namespace levada::driver
