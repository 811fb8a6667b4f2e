// Users' names, looked up on a thread of their own because a directory service can take any time.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/system/worker.h"

namespace gpuward::agent {

class UserNames {
 public:
  /// After these times a user is looked up again: the directory may be back, or have changed.
  static constexpr std::chrono::seconds kTimeToKeepFailure{5};
  static constexpr std::chrono::minutes kTimeToKeepName{10};

  using LookUp = std::function<std::optional<std::string>(std::uint32_t uid)>;

  /// The thread calls `look_up`, and then `on_change` if it has found something new.
  UserNames(LookUp look_up, std::function<void()> on_change);

  /// Empty during the first look-up, and the number for as long as no name has been found.
  std::string Of(std::uint32_t uid, std::chrono::nanoseconds now);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Worker worker_;
};

}  // namespace gpuward::agent
