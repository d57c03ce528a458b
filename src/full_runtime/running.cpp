#include "full_runtime/running.hpp"

#include <algorithm>

#include "driver/call.hpp"
#include "full_runtime/profiling.hpp"
#include "runtime/host.hpp"
#include "runtime/native/team.hpp"
#include "runtime/profile/recorder.hpp"

namespace levada::full_runtime {
namespace {

using driver::Purpose;

int run_in_session(const Call& call, levada_function* entry, levada_runtime& table) {
  static const auto& binaries = *new runtime::device::BinaryStore(driver::binary_store());
  const auto [status, error] =
      driver::call_on_device(entry, runtime::device::Gpu::open(call.nest.manifest.target), binaries,
                             table, call.arguments, call.results);
  if (error) std::rethrow_exception(error);
  return status;
}

}  // namespace

double work_of(const Call& call) {
  std::vector<levada_cell> asking(call.arguments,
                                  call.arguments + call.nest.manifest.argument_cells);
  asking.emplace_back().integer = 1;
  runtime::BareHost host;
  const levada_runtime table = runtime::make_runtime(host);
  const int status = call.nest.tells_work(&table, asking.data(), call.results);
  return status >= 0 ? call.results[0].parts[0] : -1;
}

int run_version(const Call& call, std::size_t number) {
  const driver::NestVersion& version = call.nest.manifest.versions[number];
  levada_function* const entry = call.nest.entries[number];
  const runtime::native::TeamClaim claim(true);
  runtime::BareHost host;
  levada_runtime table = runtime::make_runtime(host);
  if (entry(&table, call.arguments, nullptr) == LEVADA_DECLINED) return LEVADA_DECLINED;

  std::optional<runtime::profile::Recorder> recorder;
  if (version.purpose == Purpose::Profile) {
    // It owns nothing, since the nest is never destroyed; but the profile tells tables by it.
    const std::shared_ptr<const runtime::profile::SiteTable> sites(std::shared_ptr<void>(),
                                                                   &version.sites);
    runtime::record_regions(table, recorder.emplace(active_profile(), sites));
  }

  const int status = version.is_for_device ? run_in_session(call, entry, table)
                                           : entry(&table, call.arguments, call.results);
  host.team.dismiss();
  return status;
}

std::optional<int> run_on_side(const Call& call, bool is_for_device) {
  const std::vector<driver::NestVersion>& versions = call.nest.manifest.versions;
  const bool is_profiled =
      active_profile() &&
      std::ranges::count(versions, Purpose::Profile, &driver::NestVersion::purpose) > 0;
  for (std::size_t number = 0; number < versions.size(); ++number) {
    if (versions[number].purpose != (is_profiled ? Purpose::Profile : Purpose::Run) ||
        versions[number].is_for_device != is_for_device)
      continue;
    const int status = run_version(call, number);
    if (status != LEVADA_DECLINED) return status;
  }
  return std::nullopt;
}

}  // namespace levada::full_runtime
