#include "driver/call.hpp"

#include "driver/disk_cache.hpp"
#include "runtime/device/finishing.hpp"

namespace levada::driver {

Outcome call_on_device(levada_function* entry, runtime::device::Gpu& gpu,
                       const runtime::device::BinaryStore& binaries, levada_runtime& table,
                       const levada_cell* arguments, levada_cell* results) {
  runtime::device::Session session(gpu, binaries);
  table.device = session.table();
  const int status = entry(&table, arguments, results);
  return {status, runtime::device::finish_call(runtime::host_of(&table), session)};
}

// No claim is taken. Entries appear whole, so processes that race only do the same work twice.
runtime::device::BinaryStore binary_store() {
  const std::optional<DiskCache> cache = DiskCache::from_environment();
  if (!cache) return {};
  return {[cache](const std::string& key) { return cache->find(key); },
          [cache](const std::string& key, std::string_view binary) { cache->store(key, binary); }};
}

}  // namespace levada::driver
