// Keeps a GPU from being handed out on new terms while a pod holds it on the old.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "kube/offer/allotment.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {

/// One device that kubelet has given to one container.
struct Holding {
  Owner pod;
  std::string resource;
  std::string device_id;
  Unit unit;
};

struct Holdings {
  std::vector<Holding> all = {};
  /// Since boot. None that kubelet had given by then is missing.
  std::chrono::nanoseconds complete_at{};
};

/// The IDs alone cannot tell: "card0-0" is a whole GPU, and also the first of its ten replicas. So
/// the terms on which each was last offered are stored.
class Tenure {
 public:
  static constexpr std::string_view kAwaitsKubelet =
      "its terms have changed, and kubelet has yet to say who holds it";

  /// None if there is no file.
  static Result<Tenure> Read(const std::string& path);
  std::string Json() const;

  /// Why it has to wait. Empty if it need not, and these are its terms from now on.
  std::string Admit(const Allotment& allotment, const Lot& lot, const Holdings& holdings,
                    std::chrono::nanoseconds now);

  bool WasOffered(const Unit& unit) const { return terms_.contains(unit.Uuid()); }

  /// Of the partitions that are no more.
  void Forget(const Node& node);

 private:
  struct Terms {
    std::string gpu_uuid;
    std::string resource;
    int replicas;

    bool operator==(const Terms&) const = default;
  };

  std::map<std::string, Terms> terms_;  // By UUID, like the next.
  std::map<std::string, std::chrono::nanoseconds> waiting_since_;
};

}  // namespace gpuward::kube
