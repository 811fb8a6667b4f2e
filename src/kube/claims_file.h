// Tells the agent which pods hold which GPUs.
#pragma once

#include <string>

#include "base/error.h"
#include "kube/offer/tenure.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

class ClaimsFile {
 public:
  explicit ClaimsFile(std::string path) : path_(std::move(path)) {}

  /// `as_of` is when kubelet last gave them, since boot. They lapse if that stops moving.
  Result<> Keep(const Holdings& holdings, std::chrono::nanoseconds as_of);

 private:
  std::string path_;
  std::optional<wire::PodClaims> written_;
};

}  // namespace gpuward::kube
