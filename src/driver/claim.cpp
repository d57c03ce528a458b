#include "driver/claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <thread>
#include <utility>

namespace levada::driver {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLongestPause = 50ms;

std::atomic<void (*)()> wait_check = +[] {};

}  // namespace

Claim::Claim(std::filesystem::path file, std::chrono::milliseconds patience)
    : file_(std::move(file)),
      descriptor_(
          open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR)) {
  if (descriptor_ < 0) return;
  try {
    // A holder that finishes removes the file. One that is killed leaves it, and the work, to us.
    is_held_ = wait(patience) && is_at_its_path();
  } catch (...) {
    release();
    throw;
  }
  if (!is_held_) release();
}

void Claim::release() {
  if (std::exchange(is_held_, false) && is_at_its_path()) unlink(file_.c_str());
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

void Claim::check_while_waiting(void (*check)()) { wait_check = check; }

// It polls, since a blocking lock has no time limit and is deaf to signals that reach other
// threads.
bool Claim::wait(std::chrono::milliseconds patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  for (auto pause = 1ms; fcntl(descriptor_, F_SETLK, &whole_file) != 0;
       pause = std::min(2 * pause, kLongestPause)) {
    if (errno != EAGAIN && errno != EACCES && errno != EINTR) {
      if (is_at_its_path()) unlink(file_.c_str());  // This file system has no locks.
      return false;
    }
    if (std::chrono::steady_clock::now() >= deadline) return false;
    wait_check.load()();
    std::this_thread::sleep_for(pause);
  }
  return true;
}

bool Claim::is_at_its_path() const {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor_, &opened) == 0 && lstat(file_.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace levada::driver
