#pragma once

// The threads of a C or C++ program. This stands in for runtime/openmp.cpp and loads no library:
// it takes the OpenMP library that the program is linked with, or else a pool of its own.
namespace levada::runtime::native {

/// While one lasts, its thread's parallel loops get the team. It fails inside the user's parallel
/// region, while the user's threads compete for the team, and for a time after a worker has
/// stalled.
class TeamClaim {
 public:
  explicit TeamClaim(bool is_wanted);
  TeamClaim(const TeamClaim&) = delete;
  TeamClaim& operator=(const TeamClaim&) = delete;
  ~TeamClaim();

  bool has_threads() const { return has_threads_; }

 private:
  bool has_threads_;
};

/// Ends the workers for good, unless a call is using them.
bool retire_team();

/// Whether some floating-point exception would raise a signal in this thread.
bool traps_on_floats();

}  // namespace levada::runtime::native
