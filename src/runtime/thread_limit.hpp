#pragma once

namespace levada::runtime {

/// The loops that this thread begins get at most so many threads, whatever OpenMP allows. 0 lifts
/// the limit. It leaves OpenMP's own setting alone, which threadpoolctl may have saved to restore.
void limit_threads(int most) noexcept;

}  // namespace levada::runtime
