// No stream and no string, since a C program links this too.

#include "runtime/memory_limit.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace levada::runtime {
namespace {

std::size_t number_in(const char* path) {
  std::FILE* file = std::fopen(path, "re");
  if (file == nullptr) return SIZE_MAX;
  std::size_t number = 0;
  const bool is_number = std::fscanf(file, "%zu", &number) == 1;
  std::fclose(file);
  return is_number ? number : SIZE_MAX;
}

/// A job's limit is often on a group above that of its processes.
std::size_t least_limit(const char* mount, const char* hierarchy, char* group, const char* name) {
  std::size_t least = SIZE_MAX;
  for (char* end = group + std::strcspn(group, "\n"); end != nullptr;
       end = std::strrchr(group, '/')) {
    *end = '\0';
    char path[PATH_MAX];
    if (std::snprintf(path, sizeof path, "%s%s%s/%s", mount, hierarchy, group, name) < PATH_MAX)
      least = std::min(least, number_in(path));
  }
  return least;
}

}  // namespace

std::size_t usable_memory(const char* groups, const char* mount) {
  auto least = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::FILE* list = std::fopen(groups, "re");
  if (list == nullptr) return least;
  // A line is "0::/group" in version 2, and such as "4:memory:/group" in version 1.
  for (char line[PATH_MAX]; std::fgets(line, sizeof line, list) != nullptr;) {
    if (std::strncmp(line, "0::", 3) == 0) {
      least = std::min(least, least_limit(mount, "", line + 3, "memory.max"));
    } else if (char* rest = std::strstr(line, ":memory:")) {
      char* group = std::strchr(rest, '/');
      if (group == nullptr) continue;
      least = std::min(least, least_limit(mount, "/memory", group, "memory.limit_in_bytes"));
    }
  }
  std::fclose(list);
  return least;
}

}  // namespace levada::runtime
