// Stand-ins for what the shared sources name and the lean runtime never uses: a profile's watchers
// and a BLAS.

#include "runtime/blas.hpp"
#include "runtime/blas_turn.hpp"
#include "runtime/product.hpp"
#include "runtime/team_watchers.hpp"

namespace levada::runtime {

TeamWatchers::TeamWatchers() = default;

SingleThreadedBlas::SingleThreadedBlas(const Blas& blas) : blas_(blas) {}
SingleThreadedBlas::~SingleThreadedBlas() = default;
BlasTurn::BlasTurn() = default;
BlasTurn::~BlasTurn() = default;

// Only the libraries that `levada compile` makes have the real one.
[[gnu::weak]] int product(const levada_runtime* /*runtime*/, int /*type*/, long /*m*/, long /*n*/,
                          long /*k*/, const levada_matrix* /*result*/,
                          const levada_matrix* /*left*/, const levada_matrix* /*right*/) {
  return LEVADA_HOST_ERROR;
}

}  // namespace levada::runtime
