#include "driver/tuning/winners.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "driver/pipeline.hpp"
#include "driver/regions/fingerprint.hpp"
#include "driver/regions/footprint.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"
#include "transform/editing.hpp"
#include "transform/recipes/player.hpp"
#include "transform/recipes/sites.hpp"

namespace levada::driver {
namespace {

using namespace ir;
using transform::Remark;
using transform::Settings;

struct Choice {
  Region region;
  const Winner* winner;
};

/// The fewest whole bytes that have at least this class.
double start_of_class(int wanted) {
  const auto counts = std::views::iota(std::int64_t{0}, INT64_MAX / 2);
  return static_cast<double>(*std::ranges::partition_point(
      counts, [&](std::int64_t bytes) { return size_class(static_cast<double>(bytes)) < wanted; }));
}

/// The winner for the size at hand, if there is one. The tests keep the size within its class, or
/// else between the classes that have winners.
const Winner* pick(const std::vector<const Winner*>& winners, const Value& formula, double bytes,
                   std::vector<Value>& tests) {
  const Winner* chosen = nullptr;
  std::optional<double> low;
  std::optional<double> high;
  for (const Winner* winner : winners) {
    const double start = start_of_class(winner->size_class);
    const double end = start_of_class(winner->size_class + 1);
    if (start <= bytes && bytes < end) chosen = winner;
    for (const double edge : {start, end}) {
      if (edge <= bytes) {
        low = std::max(low.value_or(edge), edge);
      } else {
        high = std::min(high.value_or(edge), edge);
      }
    }
  }
  if (low) tests.push_back(apply(Op::LessEqual, {floating(*low, DType::Float64), formula}));
  if (high) tests.push_back(apply(Op::Less, {formula, floating(*high, DType::Float64)}));
  return chosen;
}

std::map<Symbol, std::int64_t> integers_by_symbol(const Function& entry, const Occasion& occasion) {
  std::map<Symbol, std::int64_t> values;
  for (const Parameter& parameter : entry.parameters) {
    const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind);
    if (scalar && scalar->dtype == DType::Int64)
      values.emplace(scalar->symbol, occasion.integers.at(values.size()));
  }
  return values;
}

Remark remark_on(std::span<const NodePtr> nodes, std::string text) {
  const auto work = std::ranges::find_if(nodes, [](auto& node) { return any_node(node, is_work); });
  const Node& first = work == nodes.end() ? *nodes.front() : **work;
  return {first.id, first.location, std::move(text)};
}

std::string describe(const Winner& winner) {
  std::vector<std::string> steps;
  for (const transform::Step& step : winner.recipe) {
    if (step.is_tuned) steps.push_back(to_string(step));
  }
  return fmt::format("tuned by a recipe from the tuning database, which measured {:.2f}x: {}",
                     winner.speedup, fmt::join(steps, "; "));
}

/// Nothing if some recipe cannot be followed, which is then taken from `choices`.
std::optional<Program> play(Program program, std::vector<Choice>& choices, Settings settings,
                            Products products = Products::ByRuntime) {
  NodePtr& body = program.functions.front().body;
  std::vector<NodePtr> nodes;
  std::vector<std::uint32_t> first_sites{1};
  for (const NodePtr& node : nodes_of(body))
    nodes.push_back(transform::number_sites(node, first_sites.emplace_back(+first_sites.back())));
  body = with_nodes(body, nodes);
  const auto nodes_in = [&](Region region) {
    return std::span(nodes).subspan(region.begin, region.end - region.begin);
  };

  transform::Player player;
  std::vector<Remark> remarks;
  for (const auto& [region, winner] : choices) {
    const std::uint32_t first = first_sites[region.begin];
    player.add_region(first, first_sites[region.end] - first, winner->recipe);
    remarks.push_back(remark_on(nodes_in(region), describe(*winner)));
  }
  std::vector<Remark>* const told = settings.remarks;
  settings.advisor = &player;
  settings.remarks = told ? &remarks : nullptr;
  std::optional<std::string> fault;
  try {
    program = specialize(std::move(program), settings, products);
  } catch (const InternalError& error) {
    fault = error.what();
  }

  std::vector<Choice> followed;
  for (std::size_t number = 0; number < choices.size(); ++number) {
    const auto objections = fault ? std::vector{*fault} : player.objections(number);
    if (objections.empty()) {
      followed.push_back(choices[number]);
    } else if (told) {
      told->push_back(remark_on(nodes_in(choices[number].region),
                                "the tuning database's recipe is ignored: " + objections.front()));
    }
  }
  if (followed.size() < choices.size()) {
    choices = std::move(followed);
    return std::nullopt;
  }
  if (told) told->insert(told->end(), remarks.begin(), remarks.end());
  return program;
}

/// All of the function comes first, if that is more than one region.
std::vector<Region> tunable_regions(const Outline& outline) {
  std::vector<Region> regions = outline.regions();
  if (regions.size() > 1) regions.insert(regions.begin(), outline.whole());
  return regions;
}

/// Sets of winners that may be wanted together, the larger sets first. The regions of a function
/// are tuned from the same runs, so the smallest class of one goes with the smallest of the others.
std::vector<std::vector<Choice>> combinations(const std::vector<std::vector<Choice>>& by_region,
                                              Region whole) {
  constexpr std::size_t kMostVersions = 12;  // docs/native-tools.md has this limit
  std::vector<std::vector<Choice>> sets;
  std::vector<std::vector<Choice>> by_rank;
  for (const std::vector<Choice>& choices : by_region) {
    for (std::size_t rank = 0; rank < choices.size(); ++rank) {
      if (choices[rank].region == whole) {
        sets.push_back({choices[rank]});
        continue;
      }
      if (by_rank.size() == rank) by_rank.emplace_back();
      by_rank[rank].push_back(choices[rank]);
    }
  }
  sets.insert(sets.end(), by_rank.begin(), by_rank.end());
  for (const std::vector<Choice>& together : by_rank) {
    for (const Choice& alone : together) {
      if (together.size() > 1) sets.push_back({alone});
    }
  }
  sets.resize(std::min(sets.size(), kMostVersions));
  return sets;
}

}  // namespace

std::vector<Version> tuned_versions(const Program& normal, std::string_view target,
                                    const Settings& settings) {
  const Outline outline(normal.functions.front());
  const auto layouts = transform::layouts_of(outline.entry());
  const std::vector<Region> regions = tunable_regions(outline);
  std::vector<std::string> keys;
  keys.reserve(regions.size());
  for (const Region region : regions) keys.push_back(fingerprint(outline.nodes(region), layouts));
  std::vector<Winner> winners;
  try {
    winners = find_winners(keys, target);
  } catch (const DeviceError&) {
    return {};  // A build machine need not have the device.
  }
  std::ranges::stable_sort(winners, {}, &Winner::size_class);
  std::vector<std::vector<Choice>> by_region(regions.size());
  for (std::size_t number = 0; number < regions.size(); ++number) {
    for (const Winner& winner : winners) {
      if (winner.region == keys[number]) by_region[number].push_back({regions[number], &winner});
    }
  }

  std::vector<Remark> remarks;
  std::vector<Version> versions;
  for (std::vector<Choice>& choices : combinations(by_region, outline.whole())) {
    std::optional<Program> played;
    std::vector<Remark> said;
    while (!played && !choices.empty()) {
      said.clear();
      Settings listening = settings;
      listening.remarks = &said;
      played = play(normal, choices, listening, Products::Generated);
      if (!played) remarks.insert(remarks.end(), said.begin(), said.end());
    }
    if (!played) continue;
    for (const auto& [region, winner] : choices) {
      const double start = start_of_class(winner->size_class);
      pick({winner}, Footprint(outline, region, layouts).formula(), start,
           played->functions.front().preconditions);
      remarks.push_back(
          remark_on(outline.nodes(region),
                    fmt::format("when its arrays take {:.0f} to {:.0f} bytes, {}", start,
                                start_of_class(winner->size_class + 1) - 1, describe(*winner))));
    }
    versions.push_back({*std::move(played), std::move(said)});
  }
  for (const Remark& remark : remarks) {
    const auto is_same = [&](const Remark& other) {
      return other.node == remark.node && other.text == remark.text;
    };
    if (settings.remarks && std::ranges::none_of(*settings.remarks, is_same))
      settings.remarks->push_back(remark);
  }
  return versions;
}

std::string stamp_of(const std::vector<Winner>& winners) {
  std::string text;
  for (const Winner& winner : winners) {
    text += fmt::format("{} {} {}\n", winner.region, winner.size_class,
                        transform::to_json(winner.recipe));
  }
  return text.empty() ? text : digest({text});
}

Tuned optimize_with_winners(Program program, const Occasion& occasion, const Settings& settings) {
  const Program normal = normalize(std::move(program), settings);
  const Function& entry = normal.functions.front();
  const Outline outline(entry);
  const auto layouts = transform::layouts_of(entry);
  const std::vector<Region> regions = tunable_regions(outline);

  Tuned tuned;
  for (const Region region : regions)
    tuned.regions.push_back(fingerprint(outline.nodes(region), layouts));
  const std::vector<Winner> winners = find_winners(tuned.regions, occasion.target);
  tuned.stamp = stamp_of(winners);

  std::vector<Choice> choices;
  for (std::size_t number = 0; number < regions.size(); ++number) {
    std::vector<const Winner*> known;
    for (const Winner& winner : winners) {
      if (winner.region == tuned.regions[number]) known.push_back(&winner);
    }
    if (known.empty()) continue;
    const Footprint footprint(outline, regions[number], layouts);
    const auto values = integers_by_symbol(entry, occasion);
    try {
      const double bytes = footprint.bytes([&](Symbol symbol) { return values.at(symbol); });
      if (const Winner* winner = pick(known, footprint.formula(), bytes, tuned.size_tests))
        choices.push_back({regions[number], winner});
    } catch (const sym::Overflow&) {
      continue;  // no such array can be made
    }
    if (!choices.empty() && choices.front().region == outline.whole()) break;
  }
  if (!tuned.size_tests.empty()) tuned.origin = digest({to_string(normal)});

  std::optional<Program> played;
  while (!played && !choices.empty()) played = play(normal, choices, settings);
  tuned.program = played ? *std::move(played) : specialize(normal, settings);
  return tuned;
}

}  // namespace levada::driver
