#include "kube/offer/preference.h"

#include <algorithm>
#include <set>

#include "model/topology.h"

namespace gpuward::kube {
namespace {

constexpr int kSameGpuAffinity = 10'000;
constexpr int kAffinityPerLink = 100;
constexpr std::size_t kMaxToSearchFully = 16;

int AffinityOf(const Gpu& a, const Gpu& b) {
  if (&a == &b) return kSameGpuAffinity;
  const GpuConnection connection = ConnectionBetween(a, b);
  PcieDistance distance = connection.pcie;
  if (distance == PcieDistance::kUnknown) {
    const bool near = a.sample.topology.numa_node == b.sample.topology.numa_node;
    distance = near ? PcieDistance::kNumaNode : PcieDistance::kSystem;
  }
  return kAffinityPerLink * connection.links +
         10 * (1 + static_cast<int>(PcieDistance::kSystem) - static_cast<int>(distance));
}

struct Candidate {
  const OfferedDevice* offered;
  std::vector<std::string_view> free = {};
  int picked = 0;
  int affinity_to_picked = 0;  // The sum of its affinities to the picked devices.
  int affinity_to_free = 0;    // The sum of its affinities to the free devices.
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
        Pick(candidates_[offered - resource.devices.data()], 1);
    }
    for (const std::string& id : preference.available) {
      if (!seen.insert(id).second) continue;
      const OfferedDevice* offered = resource.Find(id);
      (offered ? candidates_[offered - resource.devices.data()].free : unknown_).push_back(id);
    }
    std::erase_if(candidates_, [](const Candidate& c) { return c.free.empty(); });
    for (Candidate& candidate : candidates_) {
      for (const Candidate& other : candidates_)
        candidate.affinity_to_free += Between(candidate, other);
    }
  }

  std::vector<std::string> Choose(std::size_t count) && {
    if (std::ranges::any_of(candidates_,
                            [](const Candidate& c) { return c.offered->replicas > 1; })) {
      while (chosen_.size() < count && !candidates_.empty()) TakeReplica();
    } else if (count > chosen_.size()) {
      wanted_ = std::min(count - chosen_.size(), candidates_.size());
      candidates_.size() <= kMaxToSearchFully ? Search(0) : GrowFromEach();
      for (const Candidate* candidate : best_) chosen_.emplace_back(candidate->free.front());
    }
    for (const std::string_view id : unknown_) {
      if (chosen_.size() < count) chosen_.emplace_back(id);
    }
    return std::move(chosen_);
  }

 private:
  int Between(const Candidate& a, const Candidate& b) const {
    return offer_.affinity[a.offered->gpu][b.offered->gpu];
  }

  /// A `sign` of 1 picks the candidate, and a `sign` of -1 undoes that.
  void Pick(Candidate& candidate, int sign) {
    candidate.picked += sign;
    for (Candidate& other : candidates_)
      other.affinity_to_picked += sign * Between(candidate, other);
  }

  void TakeReplica() {
    const bool pack = offer_.placement == config::ReplicaPlacement::kPack;
    const auto best = std::ranges::min_element(candidates_, {}, [&](const Candidate& c) {
      const auto used = c.offered->replicas - std::ssize(c.free);
      return std::tuple(pack ? 0 : c.picked, pack ? -used : used, -c.affinity_to_picked);
    });
    chosen_.emplace_back(best->free.back());
    best->free.pop_back();
    Pick(*best, 1);
    if (best->free.empty()) candidates_.erase(best);
  }

  void Push(Candidate& candidate) {
    score_.first += candidate.affinity_to_picked;
    score_.second -= candidate.affinity_to_free;
    Pick(*set_.emplace_back(&candidate), 1);
    if (set_.size() < wanted_ || (!best_.empty() && score_ <= best_score_)) return;
    best_ = set_;
    best_score_ = score_;
  }

  void Pop() {
    Candidate& candidate = *set_.back();
    set_.pop_back();
    Pick(candidate, -1);
    score_.first -= candidate.affinity_to_picked;
    score_.second += candidate.affinity_to_free;
  }

  void Search(std::size_t from) {
    for (std::size_t i = from;
         set_.size() < wanted_ && i + wanted_ - set_.size() <= candidates_.size(); ++i) {
      Push(candidates_[i]);
      Search(i + 1);
      Pop();
    }
  }

  void GrowFromEach() {
    const auto rank = [](const Candidate& c) {
      return std::tuple(c.picked == 0, c.affinity_to_picked, -c.affinity_to_free);
    };
    for (Candidate& seed : candidates_) {
      Push(seed);
      while (set_.size() < wanted_) Push(*std::ranges::max_element(candidates_, {}, rank));
      while (!set_.empty()) Pop();
    }
  }

  const Offer& offer_;
  std::vector<Candidate> candidates_;
  std::vector<std::string_view> unknown_;
  std::vector<std::string> chosen_;

  // These hold the state of the search for a set of unshared devices.
  std::size_t wanted_ = 0;
  std::vector<Candidate*> set_;
  std::vector<Candidate*> best_;
  std::pair<std::int64_t, std::int64_t> score_;
  std::pair<std::int64_t, std::int64_t> best_score_;
};

}  // namespace

std::vector<std::string> PreferredDevices(const Offer& offer, const OfferedResource& resource,
                                          const PreferenceRequest& preference) {
  const OfferedResource none;
  return DeviceChooser(offer, resource.is_gpus ? resource : none, preference)
      .Choose(preference.count);
}

std::vector<std::vector<int>> AffinitiesOf(std::span<const Gpu> gpus) {
  std::vector<std::vector<int>> affinities;
  for (const Gpu& gpu : gpus) {
    std::vector<int>& row = affinities.emplace_back();
    for (const Gpu& other : gpus) row.push_back(AffinityOf(gpu, other));
  }
  return affinities;
}

}  // namespace gpuward::kube
