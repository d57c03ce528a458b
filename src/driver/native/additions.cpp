#include "driver/native/additions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "driver/executable.hpp"
#include "driver/explanation.hpp"
#include "driver/native_tools/device_obstacles.hpp"
#include "driver/native_tools/recording.hpp"
#include "driver/pipeline.hpp"
#include "driver/signature.hpp"
#include "full_text.hpp"
#include "ir/walk.hpp"
#include "machine/foreign.hpp"
#include "runtime/native/full.h"
#include "targets/cpu/generate.hpp"
#include "targets/gpu/generate.hpp"
#include "targets/gpu/survey.hpp"

namespace levada::driver {
namespace {

using namespace ir;

Location first_loop_of(const Program& program) {
  Location first;
  any_node(program.functions.front().body, [&](const Node& node) {
    if (node.as_loop() || node.as<While>()) first = node.location;
    return first.line != 0;
  });
  return first;
}

NestManifest manifest_of(const NestOrder& order) {
  const std::vector<Parameter>& parameters = order.program.functions.front().parameters;
  NestManifest manifest{.target = order.target,
                        .place = order.place,
                        .argument_cells = parameters.size(),
                        .is_exact = has_exact_floats(order.program, order.reorder)};
  const std::vector<bool> written = arrays_written(order.program);
  for (std::size_t cell = 0; cell < parameters.size(); ++cell) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameters[cell].kind)) {
      manifest.arrays.push_back({cell, array->layout.shape.size(),
                                 size_in_bytes(array->container.dtype), array->reach,
                                 written[manifest.arrays.size()]});
    }
  }
  manifest.has_float32 = has_float32(order.program);
  return manifest;
}

}  // namespace

Additions::Additions(const NestOrder& order, Program normal, const Version& usual)
    : order_(order), normal_(std::move(normal)), location_(first_loop_of(order.program)) {
  if (order.is_survey) return;
  std::vector<Version> for_cpu =
      tuned_versions(normal_, kCpu, {.reorder = order.reorder, .remarks = &remarks_});
  for (const Version& tuned : for_cpu)
    tuned_entries_.push_back(add_unit(cpu::generate(tuned.program).text));
  if (order.target == kCpu && !order.instrument) return;

  manifest_ = manifest_of(order);
  for (const Version& version : device_versions()) {
    is_offloaded_ = true;
    add_for_full_runtime(version, Purpose::Run, true);
    if (order.instrument) add_for_full_runtime(version, Purpose::Profile, true);
  }
  if (!order.instrument) return;
  for_cpu.push_back(usual);
  for (const Version& version : for_cpu) add_for_full_runtime(version, Purpose::Profile, false);
  add_captures();
}

std::vector<Version> Additions::device_versions() {
  if (order_.target == kCpu) return {};
  const auto say = [&](std::string text) { remarks_.push_back({{}, location_, std::move(text)}); };
  Version usual;
  std::optional<std::string> obstacle = obstacle_to_device(normal_);
  if (!obstacle) {
    usual.program = specialize(normal_, {order_.reorder, &usual.by_passes, true});
    if (!any_node(usual.program.functions.front().body, gpu::is_kernel))
      obstacle = "none of its loops can be a kernel";
  }
  if (obstacle) {
    say(fmt::format("loop stays on the CPU, and is not offloaded: {}", *obstacle));
    return {};
  }
  say(fmt::format("loop offloaded to {}, when it is large enough", order_.target));
  for (transform::Remark& remark : describe(usual.program, usual.by_passes, true)) {
    remark.text.insert(0, "offloaded: ");
    remarks_.push_back(std::move(remark));
  }
  std::vector<Version> versions =
      tuned_versions(normal_, order_.target, {order_.reorder, &remarks_, true});
  versions.push_back(std::move(usual));
  return versions;
}

void Additions::add_for_full_runtime(const Version& version, Purpose purpose, bool is_for_device) {
  NestVersion& added = manifest_.versions.emplace_back(NestVersion{purpose, is_for_device});
  Version shown = version;
  std::vector<runtime::profile::Site>* sites = nullptr;
  if (purpose == Purpose::Profile) {
    shown.program = with_absolute_paths(std::move(shown.program));
    added.sites.description =
        description_for_profile(shown, is_for_device ? order_.target : "cpu", location_);
    sites = &added.sites.sites;
  }
  full_entries_.push_back(add_unit(is_for_device ? gpu::generate(shown.program, sites).text
                                                 : cpu::generate(shown.program, sites).text));
}

void Additions::add_captures() {
  using runtime::capture::Scope;
  if (calls_functions(normal_)) {
    manifest_.obstacle_to_capture = "it calls a function of the program";
    return;
  }
  for (const Scope scope : {Scope::Region, Scope::Function}) {
    Instrumented made = instrumented_nest(normal_, scope, location_.line);
    const bool serves_both = made.regions.size() == 1;
    manifest_.versions.push_back(
        {.purpose = scope == Scope::Region ? Purpose::CaptureRegions : Purpose::CaptureWhole,
         .plan = {normal_.functions.front().name, scope, is_offloaded_ ? order_.target : "cpu",
                  order_.reorder, std::move(made.regions), machine::foreign()}});
    const Program program =
        specialize(std::move(made.program), {.reorder = order_.reorder}, Products::Generated);
    full_entries_.push_back(add_unit(cpu::generate(program).text));
    if (serves_both) return;
  }
}

std::string Additions::add_unit(const std::string& text) {
  std::string name = fmt::format("{}_{}", order_.name, units_.size());
  units_.push_back(fmt::format("#define levada_main {}\n{}", name, text));
  return name;
}

std::string Additions::joint(std::optional<std::int64_t> least_work) const {
  if (!has_any()) return "#define entry levada_main\n#define LAUNCH 0, 0\n";
  std::string text;
  for (const auto* entries : {&tuned_entries_, &full_entries_}) {
    for (const std::string& name : *entries) text += fmt::format("levada_function {};\n", name);
  }
  // The last cell asks for the work. See LEVADA_TELLS_WORK.
  const std::size_t last = normal_.functions.front().parameters.size();
  text += fmt::format(R"(
static int entry(const levada_runtime* runtime, const levada_cell* arguments, levada_cell* results) {{
  if (arguments[{}].integer) return levada_main(runtime, arguments, results);
  int status = LEVADA_DECLINED;
)",
                      last);
  for (const std::string& name : tuned_entries_) {
    text += fmt::format(
        "  if ((status = {}(runtime, arguments, results)) != LEVADA_DECLINED) return status;\n",
        name);
  }
  if (least_work) {
    text += fmt::format(R"(  levada_cell asking[{0} + 1];
  for (int n = 0; n < {0}; ++n) asking[n] = arguments[n];
  asking[{0}].integer = 1;
  if (levada_main(runtime, asking, results) >= 0 && results[0].parts[0] >= {1})
    status = levada_main(runtime, arguments, results);
)",
                        last, *least_work);
  }
  text += "  return status;\n}\n";
  if (full_entries_.empty()) return text + "#define LAUNCH 0, 0\n";

  return text + fmt::format(R"({}
__attribute__((weak, visibility("hidden"))) __typeof__(levada_native_prepare) levada_native_prepare;
__attribute__((weak, visibility("hidden"))) __typeof__(levada_native_launch) levada_native_launch;
static levada_function* const entries[] = {{{}}};
static levada_full_nest details = {{{}, {}, levada_main, entries, {:d}, {:d}}};
__attribute__((constructor)) static void prepare(void) {{
  if (levada_native_prepare) levada_native_prepare(&details);
}}
#define LAUNCH levada_native_launch, &details
)",
                            codegen::kFullText, fmt::join(full_entries_, ", "),
                            c_literal((order_.library_folder / LEVADA_FULL_RUNTIME).native()),
                            c_literal(to_json(manifest_)), order_.instrument, is_offloaded_);
}

}  // namespace levada::driver
