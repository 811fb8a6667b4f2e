#include "kube/offer/preference.h"

#include <algorithm>
#include <set>

#include "model/affinity.h"

namespace gpuward::kube {
namespace {

struct Candidate {
  const OfferedDevice* offered;
  std::vector<std::string_view> free = {};
  int picked = 0;
  int affinity_to_picked = 0;  // The sum of its affinities to the picked devices.
};

class DeviceChooser {
 public:
  DeviceChooser(const Offer& offer, const OfferedResource& resource,
                const PreferenceRequest& preference)
      : offer_(offer) {
    for (const OfferedDevice& offered : resource.devices) candidates_.push_back({&offered});
    std::set<std::string_view> seen;
    for (const std::string& id : preference.required) {
      if (!seen.insert(id).second) continue;
      chosen_.push_back(id);
      if (const OfferedDevice* offered = resource.Find(id))
        Pick(candidates_[offered - resource.devices.data()]);
    }
    for (const std::string& id : preference.available) {
      if (!seen.insert(id).second) continue;
      const OfferedDevice* offered = resource.Find(id);
      (offered ? candidates_[offered - resource.devices.data()].free : unknown_).push_back(id);
    }
    std::erase_if(candidates_, [](const Candidate& c) { return c.free.empty(); });
  }

  std::vector<std::string> Choose(std::size_t count) && {
    if (std::ranges::any_of(candidates_,
                            [](const Candidate& c) { return c.offered->replicas > 1; })) {
      while (chosen_.size() < count && !candidates_.empty()) TakeReplica();
    } else if (count > chosen_.size()) {
      TakeBestConnected(count - chosen_.size());
    }
    for (const std::string_view id : unknown_) {
      if (chosen_.size() < count) chosen_.emplace_back(id);
    }
    return std::move(chosen_);
  }

 private:
  void Pick(Candidate& candidate) {
    ++candidate.picked;
    picked_gpus_.push_back(candidate.offered->gpu);
    for (Candidate& other : candidates_)
      other.affinity_to_picked += offer_.affinity[candidate.offered->gpu][other.offered->gpu];
  }

  void TakeBestConnected(std::size_t count) {
    std::vector<std::size_t> free;
    free.reserve(candidates_.size());
    for (const Candidate& candidate : candidates_) free.push_back(candidate.offered->gpu);
    for (const std::size_t position : BestConnectedSet(offer_.affinity, free, count, picked_gpus_))
      chosen_.emplace_back(candidates_[position].free.front());
  }

  void TakeReplica() {
    const bool pack = offer_.placement == config::ReplicaPlacement::kPack;
    const auto best = std::ranges::min_element(candidates_, {}, [&](const Candidate& c) {
      const auto used = c.offered->replicas - std::ssize(c.free);
      return std::tuple(pack ? 0 : c.picked, pack ? -used : used, -c.affinity_to_picked);
    });
    chosen_.emplace_back(best->free.back());
    best->free.pop_back();
    Pick(*best);
    if (best->free.empty()) candidates_.erase(best);
  }

  const Offer& offer_;
  std::vector<Candidate> candidates_;
  std::vector<std::string_view> unknown_;
  std::vector<std::string> chosen_;
  std::vector<std::size_t> picked_gpus_;
};

}  // namespace

std::vector<std::string> PreferredDevices(const Offer& offer, const OfferedResource& resource,
                                          const PreferenceRequest& preference) {
  const OfferedResource none;
  return DeviceChooser(offer, resource.is_gpus ? resource : none, preference)
      .Choose(preference.count);
}

}  // namespace gpuward::kube
