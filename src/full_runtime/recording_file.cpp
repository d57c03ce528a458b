#include "full_runtime/recording_file.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "machine/cpu.hpp"
#include "runtime/profile/names.hpp"
#include "support/files.hpp"

namespace levada::full_runtime {
namespace {

using nlohmann::json;
using namespace runtime::profile;

constexpr off_t kMostSourceBytes = 16 << 20;
constexpr double kMicroseconds = 1e6;

json described(const Site& site) {
  return {{"name", site.name},
          {"kind", name_of(site.kind)},
          {"node", site.node ? json(*site.node) : json()},
          {"lines", json::array_t(site.lines.begin(), site.lines.end())},
          {"parent", site.parent},
          {"is_counted", site.is_counted},
          {"is_rounded_up", site.is_rounded_up},
          {"has_looked_up_runs", site.has_looked_up_runs},
          {"has_all_flops", site.has_all_flops},
          {"calls_out", site.calls_out},
          {"is_opaque", site.is_opaque}};
}

json described(const Tally& tally) {
  json::array_t loads;
  json::array_t spans;
  json::array_t counts;
  for (const Load& load : tally.loads) {
    loads.push_back({{"threads", load.threads},
                     {"size", load.size},
                     {"single_flops", load.single_flops},
                     {"double_flops", load.double_flops},
                     {"bytes", load.bytes},
                     {"read_bytes", load.read_bytes},
                     {"working_set", load.working_set}});
  }
  for (const Span& span : tally.spans) spans.push_back({span.thread, span.start, span.duration});
  for (const Count& count : tally.counts) {
    const bool is_known = std::isfinite(count.value);
    counts.push_back({{"value", is_known ? count.value : 0},
                      {"reads", count.reads},
                      {"obstacle", is_known || !count.obstacle.empty() ? count.obstacle
                                                                       : "it is not a number"}});
  }
  return {{"calls", tally.calls},
          {"failed_calls", tally.failed_calls},
          {"seconds", tally.seconds},
          {"squares", tally.squares},
          {"least", tally.least},
          {"most", tally.most},
          {"doubtful_bytes", tally.doubtful_bytes},
          {"loads", loads},
          {"spans", spans},
          {"counts", counts}};
}

/// Empty if the file is not where it was compiled.
std::string source_in(const std::string& path) try {
  const File file = File::open(path);
  return file.status().st_size <= kMostSourceBytes ? file.contents() : "";
} catch (const Refusal&) {
  return "";
}

std::string title_of(const Site& site) {
  if (site.lines.empty()) return site.name;
  const auto& [file, line] = site.lines.front();
  return fmt::format("{} ({}:{})", site.name, std::filesystem::path(file).filename().native(),
                     line);
}

}  // namespace

std::string recording_of(Profile& profile, double start, double end) {
  json::array_t timeline;
  json::array_t tallies;
  json::array_t programs;
  json::object_t sources;
  std::map<const SiteTable*, std::size_t> numbers;
  profile.for_each_tally([&](const SiteTable& table, std::size_t position, const Tally& tally) {
    const Site& site = table.sites[position];
    if (numbers.emplace(&table, programs.size()).second) programs.emplace_back(table.description);
    tallies.push_back({{"program", numbers.at(&table)},
                       {"position", position},
                       {"site", described(site)},
                       {"sums", described(tally)}});
    for (const auto& [file, line] : site.lines) {
      if (!sources.contains(file)) sources.emplace(file, source_in(file));
    }
    for (const Span& span : tally.spans) {
      timeline.push_back({{"ph", "X"},
                          {"name", title_of(site)},
                          {"pid", 1},
                          {"tid", span.thread},
                          {"ts", (span.start - start) * kMicroseconds},
                          {"dur", span.duration * kMicroseconds}});
    }
  });
  json::array_t events;
  for (const auto& event : profile.events()) {
    events.push_back(json::array({event.name, name_of(event.combination)}));
  }
  const json ours{{"format", "levada-recording"},
                  {"version", 1},
                  {"start", start},
                  {"end", end},
                  {"cpu", machine::cpu_identity()},
                  {"processors", machine::processor_count()},
                  {"events", events},
                  {"programs", programs},
                  {"tallies", tallies},
                  {"sources", sources}};
  return json{{"traceEvents", timeline}, {"levada", ours}}.dump(-1, ' ', false,
                                                                json::error_handler_t::replace);
}

}  // namespace levada::full_runtime
