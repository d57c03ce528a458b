#include "full_runtime/running.hpp"

#include <algorithm>

#include "driver/disk_cache.hpp"
#include "full_runtime/profiling.hpp"
#include "runtime/device/finishing.hpp"
#include "runtime/host.hpp"
#include "runtime/native/team.hpp"
#include "runtime/profile/recorder.hpp"

namespace levada::full_runtime {
namespace {

using driver::Purpose;

const volatile int never_signalled = 0;

class PlainHost final : public runtime::Host {
 public:
  const runtime::Blas* blas() override { return nullptr; }
  bool interrupted() override { return false; }

  /// There is no BLAS for the products that the host takes from a device.
  void use_own_products(levada_runtime& table) {
    product_ = table.product;
    table.product = [](const levada_runtime* self, int type, auto... rest) {
      return static_cast<PlainHost&>(runtime::host_of(self))
          .product_(self, type | LEVADA_BY_OWN_KERNELS, rest...);
    };
  }

 private:
  decltype(levada_runtime::product) product_ = nullptr;
};

const runtime::device::BinaryStore& kernel_store() {
  static const auto& store = *new runtime::device::BinaryStore([] {
    const std::optional<driver::DiskCache> cache = driver::DiskCache::from_environment();
    if (!cache) return runtime::device::BinaryStore{};
    return runtime::device::BinaryStore{
        [cache](const std::string& key) { return cache->find(key); },
        [cache](const std::string& key, std::string_view binary) { cache->store(key, binary); }};
  }());
  return store;
}

int run_in_session(const Call& call, levada_function* entry, levada_runtime& table) {
  runtime::Host& host = runtime::host_of(&table);
  runtime::device::Session session(runtime::device::Gpu::open(call.nest.manifest.target),
                                   kernel_store());
  table.device = session.table();
  const int status = entry(&table, call.arguments, call.results);
  const std::exception_ptr error = runtime::device::finish_call(host, session);
  if (error) std::rethrow_exception(error);
  return status;
}

}  // namespace

double work_of(const Call& call) {
  std::vector<levada_cell> asking(call.arguments,
                                  call.arguments + call.nest.manifest.argument_cells);
  asking.emplace_back().integer = 1;
  PlainHost host;
  const levada_runtime table = runtime::make_runtime(host, never_signalled);
  const int status = call.nest.tells_work(&table, asking.data(), call.results);
  return status >= 0 ? call.results[0].parts[0] : -1;
}

int run_version(const Call& call, std::size_t number) {
  const driver::NestVersion& version = call.nest.manifest.versions[number];
  levada_function* const entry = call.nest.entries[number];
  const runtime::native::TeamClaim claim(true);
  PlainHost host;
  levada_runtime table = runtime::make_runtime(host, never_signalled);
  if (entry(&table, call.arguments, nullptr) == LEVADA_DECLINED) return LEVADA_DECLINED;

  std::optional<runtime::profile::Recorder> recorder;
  if (version.purpose == Purpose::Profile) {
    // It owns nothing, since the nest is never destroyed; but the profile tells tables by it.
    const std::shared_ptr<const runtime::profile::SiteTable> sites(std::shared_ptr<void>(),
                                                                   &version.sites);
    runtime::record_regions(table, recorder.emplace(active_profile(), sites));
  }
  host.use_own_products(table);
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
