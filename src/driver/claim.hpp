#pragma once

#include <chrono>
#include <filesystem>

namespace levada::driver {

/// Tells other processes that this one is making something, so that they wait for it instead.
///
/// It only saves work. Whoever has a `Claim`, held or not, looks once more and then goes ahead.
/// It is a record lock on a file of its own, so the kernel ends it with its process, a forked child
/// does not inherit it, and a process never waits for itself.
class Claim {
 public:
  static constexpr std::chrono::milliseconds kPatience = std::chrono::minutes(1);

  /// Waits while another process holds the claim. This one then holds it, unless the other has
  /// finished, `patience` has run out, or the file cannot be made or locked.
  explicit Claim(std::filesystem::path file, std::chrono::milliseconds patience = kPatience);
  ~Claim() { release(); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  bool is_held() const { return is_held_; }
  void release();

  /// `check` is called often during each wait, on the thread that waits, and may throw to end it.
  static void check_while_waiting(void (*check)());

 private:
  bool wait(std::chrono::milliseconds patience) const;
  bool is_at_its_path() const;

  std::filesystem::path file_;
  int descriptor_;
  bool is_held_ = false;
};

}  // namespace levada::driver
