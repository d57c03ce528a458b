// Stand-ins for what the shared sources name and the lean runtime never uses: a profile's watchers
// and a BLAS.

#include "runtime/blas.hpp"
#include "runtime/team_watchers.hpp"

namespace levada::runtime {

TeamWatchers::TeamWatchers() = default;

SingleThreadedBlas::SingleThreadedBlas(const Blas& blas) : blas_(blas) {}
SingleThreadedBlas::~SingleThreadedBlas() = default;

}  // namespace levada::runtime
