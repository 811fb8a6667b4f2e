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
  /// The UUID of what it was given, if that is a partition which is no more. `unit` is then its
  /// GPU.
  std::string former = {};
  /// It may have the unit, or has it for a container that is yet to start.
  bool presumed = false;
  std::string claim = {};  ///< As in `DraDevice`.
  // As in `Claim`.
  std::optional<double> memory_bytes = {};
  std::optional<double> utilization_ratio = {};
};

struct Holdings {
  std::vector<Holding> all = {};
  /// Since boot. None that kubelet had given by then is missing.
  std::chrono::nanoseconds complete_at{};
  bool unknown = false;  ///< Kubelet could say who holds what, and has not yet.
};

/// The IDs alone cannot tell: "card0-0" is a whole GPU, and also the first of its ten replicas. So
/// the terms on which each was last offered are stored.
class Tenure {
 public:
  static constexpr std::string_view kAwaitsKubelet = "kubelet has yet to say who holds it";

  /// None if there is no file.
  static Result<Tenure> Read(const std::string& path);
  std::string Json() const;

  /// Why it has to wait. Empty if it need not, and these are its terms from now on.
  std::string Admit(const Allotment& allotment, const Lot& lot, const Holdings& holdings,
                    std::chrono::nanoseconds now);

  bool WasOffered(const Unit& unit) const { return terms_.contains(unit.Uuid()); }

  bool HasOfferedVgpus() const;

  /// The MiB in each unit of the shares that Volcano has given of it. None if it was never told of
  /// the GPU.
  std::optional<int> MemoryFactorOf(const Gpu& gpu) const;

  /// Whether it was offered in partitions, of which it now shows none because it is down.
  bool HidesPartitions(const Gpu& gpu) const;

  /// Fills in `unit` and `former` for a device that is no more, and tells whether it could.
  bool Recall(const Node& node, Holding& holding) const;

  /// Of the partitions that are no more, once nobody holds them.
  void Forget(const Node& node, const Holdings& holdings);

 private:
  struct Terms {
    std::string gpu_uuid;
    std::string resource;
    int replicas;
    std::string id;  // Its lot's.
    int memory_factor = 1;
  };

  /// Why the holding stands in the way of these terms.
  std::string Describe(const Holding& holding, const Terms& wanted) const;

  std::map<std::string, Terms> terms_;  // By UUID, like the next.
  std::map<std::string, std::chrono::nanoseconds> waiting_since_;
};

}  // namespace gpuward::kube
