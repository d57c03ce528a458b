#include "runtime/openmp.hpp"

#include <link.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/symbols.hpp"

namespace levada::runtime {
namespace {

constexpr int kSoftPause = 1;

std::optional<OpenMp> entry_points(void* library) {
  OpenMp found;
  if (library == nullptr || !find_function(library, "GOMP_parallel", found.parallel) ||
      !find_function(library, "GOMP_parallel_start", found.start) ||
      !find_function(library, "GOMP_parallel_end", found.end) ||
      !find_function(library, "omp_get_max_threads", found.max_threads) ||
      !find_function(library, "omp_get_thread_limit", found.thread_limit) ||
      !find_function(library, "omp_get_num_threads", found.team_size) ||
      !find_function(library, "omp_get_thread_num", found.thread_number)) {
    return std::nullopt;
  }
  find_function(library, "omp_pause_resource_all", found.pause);
  return found;
}

// Wheels rename their copies, as in "libgomp-a34b3233.so.1".
bool is_openmp_library(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const std::string_view stem = file.substr(0, file.find_first_of("-."));
  return stem == "libgomp" || stem == "libomp" || stem == "libiomp5";
}

// Python loads its extensions with RTLD_LOCAL, which hides their libraries from a global search.
std::optional<OpenMp> already_loaded() {
  std::string path;
  const auto visit = [](dl_phdr_info* object, std::size_t, void* found) {
    if (!is_openmp_library(object->dlpi_name)) return 0;
    *static_cast<std::string*>(found) = object->dlpi_name;
    return 0;
  };
  dl_iterate_phdr(visit, &path);
  if (path.empty()) return std::nullopt;
  return entry_points(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD));
}

std::optional<OpenMp> find_or_load() {
  const std::optional<OpenMp> loaded = already_loaded();
  return loaded ? loaded : entry_points(dlopen("libgomp.so.1", RTLD_LAZY));
}

std::mutex choice_mutex;
std::atomic<bool> is_chosen;
std::optional<OpenMp> chosen;
bool workers_outlive_fork;

// libgomp's child would wait for ever on workers that only the parent has, so end them first. That
// holds too if somebody else started them, before any need of ours.
void before_fork() {
  choice_mutex.lock();
  const std::optional<OpenMp> library = is_chosen ? chosen : already_loaded();
  workers_outlive_fork = library && library->pause == nullptr;
  if (library && library->pause != nullptr) library->pause(kSoftPause);
}

void after_fork_in_parent() { choice_mutex.unlock(); }

void after_fork_in_child() {
  if (workers_outlive_fork) {
    chosen.reset();
    is_chosen = true;
  }
  choice_mutex.unlock();
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

const OpenMp* openmp() {
  if (!is_chosen) {
    const std::lock_guard lock(choice_mutex);
    if (!is_chosen) {
      chosen = find_or_load();
      is_chosen = true;
    }
  }
  return chosen ? &*chosen : nullptr;
}

std::string openmp_path() {
  const OpenMp* library = openmp();
  Dl_info file{};
  if (library == nullptr || dladdr(reinterpret_cast<void*>(library->parallel), &file) == 0)
    return {};
  return file.dli_fname;
}

void prefer_openmp_of(const std::string& path) {
  const std::lock_guard lock(choice_mutex);
  if (is_chosen) return;
  chosen = entry_points(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD));
  is_chosen = chosen.has_value();
}

void rest_workers() {
  if (is_chosen && chosen && chosen->pause != nullptr) chosen->pause(kSoftPause);
}

void preload_openmp() {
  static std::atomic_flag is_done;
  if (!is_done.test_and_set()) find_or_load();
}

}  // namespace levada::runtime
