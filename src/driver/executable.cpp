#include "driver/executable.hpp"

#include <unistd.h>

#include <map>
#include <mutex>
#include <utility>

#include "driver/call.hpp"
#include "driver/disk_cache.hpp"
#include "driver/host_compiler.hpp"
#include "driver/shared_library.hpp"
#include "support/hash.hpp"
#include "targets/cpu/generate.hpp"
#include "targets/gpu/generate.hpp"

namespace levada::driver {
namespace {

/// Where the threads that want the same code meet. It lasts as long as an `Executable` needs it.
struct Slot {
  std::mutex mutex;
  std::optional<SharedLibrary> library;
};

std::shared_ptr<Slot> slot_for(const std::string& key) {
  struct Table {
    std::mutex mutex;
    // By process too: a fork may copy a slot whose lock is held by a thread that it does not copy.
    std::map<std::pair<pid_t, std::string>, std::weak_ptr<Slot>> slots;
  };
  static Table& table = *new Table;  // Never destroyed: threads may still be loading at exit.

  const std::lock_guard lock(table.mutex);
  std::erase_if(table.slots, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Slot>& known = table.slots[{getpid(), key}];
  std::shared_ptr<Slot> slot = known.lock();
  if (!slot) known = slot = std::make_shared<Slot>();
  return slot;
}

Executable executable_in(const std::shared_ptr<Slot>& slot, const std::string& key,
                         codegen::CSource source) {
  auto* entry = reinterpret_cast<levada_function*>(slot->library->symbol("levada_main"));
  return {entry, std::move(source), slot, key};
}

Executable generate_and_load(const ir::Program& program, bool use_cache, std::string_view target,
                             std::vector<runtime::profile::Site>* sites) {
  Executable executable = load_source(
      target == kCpu ? cpu::generate(program, sites) : gpu::generate(program, sites), use_cache);
  attach_device(executable, target, use_cache);
  executable.uses_disk_cache = use_cache;
  return executable;
}

}  // namespace

const char* version() { return LEVADA_VERSION; }

Executable load(const ir::Program& program, bool use_cache, std::string_view target) {
  return generate_and_load(program, use_cache, target, nullptr);
}

Executable load_for_profile(const ir::Program& program, bool use_cache, std::string_view target,
                            std::string description) {
  const auto table = std::make_shared<runtime::profile::SiteTable>();
  table->description = std::move(description);
  Executable executable = generate_and_load(program, use_cache, target, &table->sites);
  executable.sites = table;
  return executable;
}

void attach_device(Executable& executable, std::string_view target, bool use_cache) {
  if (target == kCpu) return;
  executable.gpu = &runtime::device::Gpu::open(target);
  if (use_cache) executable.binaries = binary_store();
}

Executable load_source(codegen::CSource source, bool use_cache) {
  const std::optional<DiskCache> cache = use_cache ? DiskCache::from_environment() : std::nullopt;
  const HostCompiler compiler = HostCompiler::find();
  const std::string key = digest({LEVADA_VERSION, compiler.identity(), source.text});

  // The claim comes first, since the wait for it can be interrupted and that for a mutex cannot.
  std::optional<std::string> cached = cache ? cache->find(key) : std::nullopt;
  const std::unique_ptr<Claim> claim = cache && !cached ? cache->claim(key) : nullptr;
  const std::shared_ptr<Slot> slot = slot_for(key);
  const std::lock_guard lock(slot->mutex);
  if (claim) cached = cache->find(key);
  if (!slot->library) slot->library.emplace(cached ? *cached : compiler.build(source));
  Executable executable = executable_in(slot, key, std::move(source));
  if (cache && !cached) cache->store(key, slot->library->image());
  return executable;
}

std::optional<Executable> load_cached(const std::string& key, codegen::CSource source) {
  const std::optional<DiskCache> cache = DiskCache::from_environment();
  const std::optional<std::string> image = cache ? cache->find(key) : std::nullopt;
  if (!image) return std::nullopt;
  const std::shared_ptr<Slot> slot = slot_for(key);
  const std::lock_guard lock(slot->mutex);
  if (!slot->library) slot->library.emplace(*image);
  return executable_in(slot, key, std::move(source));
}

}  // namespace levada::driver
