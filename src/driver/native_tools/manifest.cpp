#include "driver/native_tools/manifest.hpp"

#include <nlohmann/json.hpp>

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& stored, const std::optional<Value>& value) {
    stored = value ? json(*value) : json();
  }
  static void from_json(const json& stored, std::optional<Value>& value) {
    value = stored.is_null() ? std::nullopt : std::optional(stored.get<Value>());
  }
};

namespace levada::machine {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Foreign, vector_bytes, has_fma, has_vector_math, is_this_machine)
}  // namespace levada::machine

namespace levada::runtime::profile {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, name, kind, node, lines, parent, is_counted, is_rounded_up,
                                   has_looked_up_runs, has_all_flops, calls_out, is_opaque)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SiteTable, sites, description)
}  // namespace levada::runtime::profile

namespace levada::runtime::capture {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ItemPlan, name, dtype, item_bytes, is_array, rank, is_routine,
                                   is_written)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredProgram, digest, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Excerpt, program, outputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RegionPlan, node, file, first_line, last_line, program, handle,
                                   inputs, exits, excerpts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, function, scope, target, reorder, regions, processor)
}  // namespace levada::runtime::capture

namespace levada::driver {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NestArray, cell, rank, item_bytes, reach, is_written)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NestVersion, purpose, is_for_device, sites, plan)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NestManifest, target, place, argument_cells, is_exact,
                                   has_float32, obstacle_to_capture, arrays, versions)

std::string to_json(const NestManifest& manifest) {
  return nlohmann::json(manifest).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

NestManifest manifest_from_json(std::string_view text) { return nlohmann::json::parse(text); }

}  // namespace levada::driver
