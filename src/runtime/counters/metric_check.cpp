#include "runtime/counters/metric_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "runtime/counters/catalog.hpp"
#include "runtime/counters/spelling.hpp"

// CUPTI gives one error code for every kind of bad name, so the diagnosis is ours.
namespace levada::runtime::counters {
namespace {

using Bases = std::map<std::string_view, Catalog::Base>;

struct Guess {
  std::string_view base, written_base, written_submetric;
  std::string_view family;
  const Catalog::Form* form = nullptr;
  std::size_t edits = std::numeric_limits<std::size_t>::max();
};

Guess nearest_stem(std::string_view stem, const Bases& bases) {
  Guess best;
  for (const auto& [written_base, written_submetric] : splits_of(stem)) {
    Nearest base(written_base);
    for (const auto& entry : bases) base.consider(entry.first);
    const auto& [name, known] = *bases.find(base.name());
    Nearest submetric(written_submetric);
    for (const Catalog::Form& form : *known.forms) submetric.consider(form.submetric);
    // A base that is spelled right was meant, however far off the rest is.
    const std::size_t edits = name == written_base ? 0 : 1 + base.edits() + submetric.edits();
    if (edits >= best.edits) continue;
    const auto form = std::ranges::find(*known.forms, submetric.name(), &Catalog::Form::submetric);
    best = {name, written_base, written_submetric, known.family, &*form, edits};
  }
  return best;
}

std::string cause_of(const Guess& guess, std::span<const std::string> chips) {
  if (guess.base != guess.written_base) {
    return fmt::format("{} metric {}", chips.size() == 1 ? chips[0] + " has no" : "no chip has a",
                       guess.written_base);
  }
  if (guess.form->submetric == guess.written_submetric) {
    return fmt::format("{} is a {}, whose stats are {}", guess.base, guess.family,
                       fmt::join(guess.form->stats, ", "));
  }
  if (guess.written_submetric.empty())
    return fmt::format("{} is a {}, which needs a sub-metric", guess.base, guess.family);
  return fmt::format("{} has no sub-metric {:?}", guess.base, guess.written_submetric.substr(1));
}

}  // namespace

MetricName checked_metric_name(std::string_view text, std::span<const std::string> chips) {
  require_short_name(text);
  auto [name, fault] = parse_metric_name(text);
  const auto has_it = [&wanted = name](const std::string& chip) {
    return Catalog::of(chip).find(wanted).has_value();
  };
  // The newest chips have the most.
  if (chips.empty() || std::any_of(chips.rbegin(), chips.rend(), has_it)) {
    if (fault.empty()) return name;
    refuse_name(text, fault, name.stem.empty() ? "" : name.text());
  }
  if (name.stem.empty()) refuse_name(text, fault, "");

  Bases bases;
  for (const std::string& chip : chips)
    bases.insert(Catalog::of(chip).bases().begin(), Catalog::of(chip).bases().end());
  const Guess guess = nearest_stem(name.stem, bases);
  const MetricName nearest{fmt::format("{}{}", guess.base, guess.form->submetric),
                           name.stat.empty() ? "" : nearest_of(name.stat, guess.form->stats),
                           name.device};
  refuse_name(text, fault.empty() ? cause_of(guess, chips) : fault, nearest.text());
}

}  // namespace levada::runtime::counters
