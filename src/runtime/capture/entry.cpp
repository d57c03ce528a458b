#include "runtime/capture/entry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>

#include "support/error.hpp"

namespace levada::runtime::capture {
namespace {

using nlohmann::json;

/// A part of a file's name that any system takes.
std::string plain(std::string_view name) {
  constexpr std::size_t kLongest = 40;
  std::string result(name.substr(0, kLongest));
  for (char& letter : result) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte > 127 || std::isalnum(byte) == 0) letter = '_';
  }
  return result;
}

struct Place {
  std::size_t buffer;
  std::uintptr_t offset;
};

/// Arrays whose spans of memory meet share a buffer.
std::map<const Strided*, Place> places_of(const std::vector<const Strided*>& arrays) {
  struct Span {
    std::uintptr_t begin;
    std::uintptr_t end;
    const Strided* array;
  };
  std::map<const Strided*, Place> places;
  std::vector<Span> spans;
  std::size_t buffers = 0;
  for (const Strided* array : arrays) {
    if (std::ranges::count(array->shape, 0) > 0) {
      places[array] = {buffers++, 0};
      continue;
    }
    const auto first = reinterpret_cast<std::uintptr_t>(array->data);
    Span& span = spans.emplace_back(Span{first, first + array->item_bytes, array});
    for (std::size_t axis = 0; axis < array->shape.size(); ++axis) {
      const std::int64_t reach = (array->shape[axis] - 1) * array->strides[axis];
      (reach < 0 ? span.begin : span.end) += reach;
    }
  }
  std::ranges::sort(spans, {}, &Span::begin);
  Span buffer{0, 0, nullptr};
  for (const Span& span : spans) {
    if (span.begin >= buffer.end) {
      buffer = span;
      ++buffers;
    }
    buffer.end = std::max(buffer.end, span.end);
    places[span.array] = {buffers - 1,
                          reinterpret_cast<std::uintptr_t>(span.array->data) - buffer.begin};
  }
  return places;
}

}  // namespace

Entry::Entry(Folder& folder, const Plan& plan, const RegionPlan& region, std::int64_t call,
             double bytes)
    : folder_(folder),
      plan_(plan),
      region_(region),
      call_(call),
      bytes_(bytes),
      program_(&region.program) {}

Entry::~Entry() { folder_.discard(draft_, claimed_); }

void Entry::add(const std::int64_t* layout, const void* data) {
  const ItemPlan& item =
      expected_ ? expected_->at(outputs_.size()) : region_.inputs.at(inputs_.size());
  Saved saved{&item, {static_cast<const std::byte*>(data), item.dtype, item.item_bytes}};
  for (std::size_t axis = 0; axis < item.rank; ++axis) {
    saved.memory.shape.push_back(layout[axis]);
    saved.memory.strides.push_back(layout[item.rank + axis] * item.item_bytes);
  }
  if (data == nullptr && std::ranges::count(saved.memory.shape, 0) == 0)
    throw Refusal(fmt::format("`{}` has no value there", item.name));
  if (expected_) {
    saved.file = save("out", outputs_.size(), item, saved.memory);
    return outputs_.push_back(std::move(saved));
  }
  if (!item.is_array && item.dtype == "int64") {
    saved.value = *static_cast<const std::int64_t*>(data);
  } else if (!item.is_routine) {
    Strided distinct = saved.memory;
    for (std::size_t axis = 0; axis < item.rank; ++axis) {
      if (distinct.strides[axis] == 0) distinct.shape[axis] = std::min(distinct.shape[axis], 1L);
    }
    saved.file = save("in", inputs_.size(), item, distinct);
  }
  inputs_.push_back(std::move(saved));
}

void Entry::leave(std::size_t exit) {
  form_ = exit;
  expected_ = &region_.exits.at(exit);
}

void Entry::stop(std::size_t excerpt, std::int64_t steps) {
  static const ItemPlan kSteps{kStepsName, "int64", sizeof steps, false, 0, false};
  inputs_.push_back({&kSteps, {}, {}, steps});
  program_ = &region_.excerpts.at(excerpt).program;
  form_ = region_.exits.size();
  expected_ = &region_.excerpts[excerpt].outputs;
}

std::string Entry::save(std::string_view side, std::size_t place, const ItemPlan& item,
                        const Strided& array) {
  const std::uint64_t bytes = npy_bytes(array);
  folder_.claim(bytes);
  claimed_ += bytes;
  if (draft_.empty()) draft_ = folder_.new_draft();
  std::string name = fmt::format("{}-{}-{}.npy", side, place, plain(item.name));
  write_npy(draft_ / name, array);
  return name;
}

void Entry::publish(const std::optional<Raised>& raises) {
  const std::string program = folder_.keep_program(*program_);
  std::string name;
  if (!draft_.empty()) {
    name =
        folder_.keep(draft_, fmt::format("{}-{}-{}", plain(plan_.function), region_.node, call_));
    draft_ = folder_.path() / name;
  }
  folder_.add(describe(name, program, raises));
  draft_.clear();
  claimed_ = 0;
}

std::string Entry::describe(const std::string& folder, const std::string& program,
                            const std::optional<Raised>& raises) const {
  const auto described = [&](const Saved& saved) {
    json item{{"name", saved.plan->name}, {"dtype", saved.plan->dtype}};
    if (!saved.file.empty()) item["file"] = fmt::format("{}/{}", folder, saved.file);
    return item;
  };
  json entry{{"function", plan_.function},
             {"scope", plan_.scope == Scope::Region ? "region" : "function"},
             {"node", region_.node},
             {"call", call_},
             {"file", region_.file},
             {"lines", {region_.first_line, region_.last_line}},
             {"target", plan_.target},
             {"reorder", plan_.reorder},
             {"bytes", static_cast<std::int64_t>(std::min(bytes_, 0x1p62))},
             {"program", program},
             {"program_digest", program_->digest},
             {"inputs", json::array()}};
  if (const std::optional<machine::Foreign>& processor = plan_.processor) {
    entry["processor"] = {{"vector_bytes", processor->vector_bytes},
                          {"fma", processor->has_fma},
                          {"vector_math", processor->has_vector_math},
                          {"native", processor->is_this_machine}};
  }

  std::vector<const Strided*> arrays;
  for (const Saved& input : inputs_) {
    if (input.plan->is_array) arrays.push_back(&input.memory);
  }
  const std::map<const Strided*, Place> places = places_of(arrays);
  for (const Saved& input : inputs_) {
    json& item = entry["inputs"].emplace_back(described(input));
    if (input.plan->is_array) {
      item["shape"] = input.memory.shape;
      item["strides"] = input.memory.strides;
      item["buffer"] = places.at(&input.memory).buffer;
      item["offset"] = places.at(&input.memory).offset;
    } else if (input.plan->is_routine) {
      item["routine"] = true;
    } else if (input.file.empty()) {
      item["value"] = input.value;
    }
  }

  if (raises) {
    entry["raises"] = raises->type;
    entry["raising_line"] = raises->line;
  } else {
    entry["form"] = form_;
    entry["outputs"] = json::array();
    for (const Saved& output : outputs_) {
      json& item = entry["outputs"].emplace_back(described(output));
      item["shape"] = output.memory.shape;
      if (output.plan->is_written) item["written"] = true;
    }
  }
  return entry.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace levada::runtime::capture
