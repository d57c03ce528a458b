#include "full_runtime/capturing.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <set>

#include "full_runtime/running.hpp"
#include "full_runtime/stage.hpp"
#include "full_runtime/warning.hpp"
#include "runtime/capture/recorder.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"

namespace levada::full_runtime {
namespace {

using driver::Purpose;
using runtime::capture::Folder;
using runtime::capture::Scope;

/// In seconds. A time loop that has longer to go is recorded only in part.
constexpr double kPatience = 10;

struct Capture {
  std::filesystem::path path;
  Scope scope = Scope::Region;
  std::optional<std::set<std::uint64_t>> calls = std::set<std::uint64_t>{0};  ///< Or else all.
  std::optional<std::uint64_t> most_bytes = {};
  Folder* folder = nullptr;
  std::atomic<bool> has_chosen = false;
};
Capture* capture = nullptr;  // Never destroyed: other threads may still run at exit.

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Cuts the text at each comma that an option's name and `=` follow.
std::vector<std::string_view> parts_of(std::string_view text) {
  std::vector<std::string_view> parts;
  for (std::size_t comma = text.find(','); comma != std::string_view::npos;
       comma = text.find(',', comma + 1)) {
    const std::string_view rest = trimmed(text.substr(comma + 1));
    const std::size_t end =
        rest.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (end == 0 || end == std::string_view::npos || rest[end] != '=') continue;
    parts.push_back(text.substr(0, comma));
    text = rest;
    comma = 0;
  }
  parts.push_back(text);
  return parts;
}

void take_option(std::string_view option, Capture& made) {
  const auto malformed = [&] {
    return Refusal(fmt::format(
        "LEVADA_CAPTURE: {:?} is no option like scope=function, calls=0,9 or max_bytes=1000000",
        option));
  };
  const auto number = [&](std::string_view text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end()) throw malformed();
    return value;
  };
  std::string_view value = option.substr(option.find('=') + 1);
  if (option == "scope=region" || option == "scope=function") {
    made.scope = value == "region" ? Scope::Region : Scope::Function;
  } else if (option == "calls=all") {
    made.calls.reset();
  } else if (option.starts_with("calls=")) {
    made.calls.emplace();
    for (std::size_t comma = 0; comma != std::string_view::npos; value.remove_prefix(comma + 1)) {
      comma = value.find(',');
      made.calls->insert(option == "calls=first" ? 0 : number(trimmed(value.substr(0, comma))));
    }
  } else if (option.starts_with("max_bytes=")) {
    made.most_bytes = number(value);
  } else {
    throw malformed();
  }
}

void finish() {
  try {
    capture->folder->close();
  } catch (const std::exception& error) {
    warn(fmt::format("the last calls are missing from the capture: {}", error.what()));
  }
  if (!capture->has_chosen) {
    warn(fmt::format("nothing is captured in {}: no loop nest had a chosen call",
                     capture->path.native()));
  }
}

int record(const Call& call, std::size_t version, std::vector<levada_cell>& arguments,
           std::int64_t number) {
  // A nest of one region has one version, which serves both scopes.
  runtime::capture::Plan plan = call.nest.manifest.versions[version].plan;
  plan.scope = capture->scope;
  runtime::capture::Recorder recorder(*capture->folder, plan, number,
                                      plan.scope == Scope::Region ? kPatience : HUGE_VAL);
  arguments.emplace_back().integer = reinterpret_cast<long>(&runtime::capture::hook);
  const int status = run_version({call.nest, arguments.data(), call.results}, version);
  recorder.drop_open_region("it ran out of memory");
  std::ranges::for_each(recorder.warnings(), warn);
  return status;
}

}  // namespace

void start_capture() {
  const std::string setting = environment_variable("LEVADA_CAPTURE").value_or("0");
  if (setting == "0") return;
  const std::vector<std::string_view> parts = parts_of(setting);
  auto made = std::make_unique<Capture>();
  for (const std::string_view option : std::span(parts).subspan(1))
    take_option(trimmed(option), *made);
  std::string folder(parts.front() == "1" ? "levada-capture" : parts.front());
  if (folder.starts_with("~/")) folder.replace(0, 1, environment_variable("HOME").value_or("~"));
  made->path = std::filesystem::absolute(folder.empty() ? "." : folder);
  made->folder = new Folder(made->path, made->most_bytes);
  capture = made.release();

  // The processes that this one starts add to the same folder, wherever they start.
  setenv("LEVADA_CAPTURE", (capture->path.native() + setting.substr(parts.front().size())).c_str(),
         1);
  // A child's calls may be the only ones, and the folder may be locked by a thread that it lacks.
  pthread_atfork([] { capture->has_chosen = true; }, nullptr,
                 [] { capture->folder = new Folder(capture->path, capture->most_bytes); });
  std::atexit(finish);
}

std::optional<int> run_captured(const Call& call) {
  if (capture == nullptr) return std::nullopt;
  const driver::NestManifest& nest = call.nest.manifest;
  auto version =
      std::ranges::find(nest.versions, Purpose::CaptureWhole, &driver::NestVersion::purpose);
  if (capture->scope == Scope::Region || version == nest.versions.end()) {
    version =
        std::ranges::find(nest.versions, Purpose::CaptureRegions, &driver::NestVersion::purpose);
  }
  if (version == nest.versions.end() && nest.obstacle_to_capture.empty()) return std::nullopt;
  const std::int64_t number = call.nest.calls++;
  if (capture->calls && !capture->calls->contains(number)) return std::nullopt;
  capture->has_chosen = true;

  try {
    if (!nest.obstacle_to_capture.empty()) throw Refusal(nest.obstacle_to_capture);
    // What the nest does not touch may be unreadable, or may change while it runs.
    Stage stage(nest, call.arguments, [](const driver::NestArray& array, bool /*may_have_holes*/) {
      return array.is_written || array.reach == ir::Reach::AsWritten;
    });
    const int status = record(call, version - nest.versions.begin(), stage.arguments(), number);
    if (status >= 0) {
      stage.write_back();
      return status;
    }
  } catch (const Refusal& refusal) {
    warn(fmt::format("{}: the loop is not captured: {}", nest.place, refusal.what()));
  }
  return std::nullopt;
}

}  // namespace levada::full_runtime
