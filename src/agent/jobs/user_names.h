// A cache of users' names. The lookups run on their own thread, because a directory service can
// block for any length of time.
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
  /// How long a failed lookup and a found name are cached. The user is then looked up again,
  /// because the directory service may have recovered, or the name may have changed.
  static constexpr std::chrono::seconds kTimeToKeepFailure{5};
  static constexpr std::chrono::minutes kTimeToKeepName{10};

  using LookUp = std::function<std::optional<std::string>(std::uint32_t uid)>;

  /// The lookup thread calls `look_up`, and then calls `on_change` if the name has changed.
  UserNames(LookUp look_up, std::function<void()> on_change);

  /// Returns the user's name without blocking. The result is empty during the first lookup, and is
  /// the numeric ID for as long as no name has been found.
  std::string Of(std::uint32_t uid, std::chrono::nanoseconds now);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Worker worker_;
};

}  // namespace gpuward::agent
