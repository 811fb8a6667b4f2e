#include "kube/offer/preference.h"

#include <algorithm>
#include <set>

#include "model/topology.h"

namespace gpuward::kube {
namespace {

constexpr int kForOneGpu = 10'000;
constexpr int kForEachLink = 100;
constexpr std::size_t kMaxToSearchFully = 16;

int AffinityOf(const Gpu& a, const Gpu& b) {
  if (&a == &b) return kForOneGpu;
  const Connection connection = ConnectionBetween(a, b);
  PcieDistance distance = connection.pcie;
  if (distance == PcieDistance::kUnknown) {
    const bool near = a.sample.wiring.numa_node == b.sample.wiring.numa_node;
    distance = near ? PcieDistance::kNumaNode : PcieDistance::kSystem;
  }
  return kForEachLink * connection.links +
         10 * (1 + static_cast<int>(PcieDistance::kSystem) - static_cast<int>(distance));
}

struct Candidate {
  const Lot* lot;
  std::vector<std::string_view> free = {};
  int picked = 0;
  int pull = 0;  // Its affinity to all that is picked.
  int ties = 0;  // To all that is free.
};

class Chooser {
 public:
  Chooser(const Offer& offer, const Resource& resource, const Wish& wish) : offer_(offer) {
    for (const Lot& lot : resource.lots) candidates_.push_back({&lot});
    std::set<std::string_view> seen;
    for (const std::string& id : wish.required) {
      if (!seen.insert(id).second) continue;
      chosen_.push_back(id);
      if (const Lot* lot = resource.Find(id)) Pick(candidates_[lot - resource.lots.data()], 1);
    }
    for (const std::string& id : wish.available) {
      if (!seen.insert(id).second) continue;
      const Lot* lot = resource.Find(id);
      (lot ? candidates_[lot - resource.lots.data()].free : unknown_).push_back(id);
    }
    std::erase_if(candidates_, [](const Candidate& c) { return c.free.empty(); });
    for (Candidate& candidate : candidates_) {
      for (const Candidate& other : candidates_) candidate.ties += Between(candidate, other);
    }
  }

  std::vector<std::string> Choose(std::size_t count) && {
    if (std::ranges::any_of(candidates_, [](const Candidate& c) { return c.lot->replicas > 1; })) {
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
    return offer_.affinity[a.lot->gpu][b.lot->gpu];
  }

  /// A `sign` of -1 takes it back.
  void Pick(Candidate& candidate, int sign) {
    candidate.picked += sign;
    for (Candidate& other : candidates_) other.pull += sign * Between(candidate, other);
  }

  void TakeReplica() {
    const bool pack = offer_.placement == config::Placement::kPack;
    const auto best = std::ranges::min_element(candidates_, {}, [&](const Candidate& c) {
      const auto used = c.lot->replicas - std::ssize(c.free);
      return std::tuple(pack ? 0 : c.picked, pack ? -used : used, -c.pull);
    });
    chosen_.emplace_back(best->free.back());
    best->free.pop_back();
    Pick(*best, 1);
    if (best->free.empty()) candidates_.erase(best);
  }

  void Push(Candidate& candidate) {
    worth_.first += candidate.pull;
    worth_.second -= candidate.ties;
    Pick(*set_.emplace_back(&candidate), 1);
    if (set_.size() < wanted_ || (!best_.empty() && worth_ <= best_worth_)) return;
    best_ = set_;
    best_worth_ = worth_;
  }

  void Pop() {
    Candidate& candidate = *set_.back();
    set_.pop_back();
    Pick(candidate, -1);
    worth_.first -= candidate.pull;
    worth_.second += candidate.ties;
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
    const auto appeal = [](const Candidate& c) {
      return std::tuple(c.picked == 0, c.pull, -c.ties);
    };
    for (Candidate& seed : candidates_) {
      Push(seed);
      while (set_.size() < wanted_) Push(*std::ranges::max_element(candidates_, {}, appeal));
      while (!set_.empty()) Pop();
    }
  }

  const Offer& offer_;
  std::vector<Candidate> candidates_;
  std::vector<std::string_view> unknown_;
  std::vector<std::string> chosen_;

  // The search for a set of whole devices.
  std::size_t wanted_ = 0;
  std::vector<Candidate*> set_;
  std::vector<Candidate*> best_;
  std::pair<std::int64_t, std::int64_t> worth_;
  std::pair<std::int64_t, std::int64_t> best_worth_;
};

}  // namespace

std::vector<std::string> Prefer(const Offer& offer, const Resource& resource, const Wish& wish) {
  const Resource none;
  return Chooser(offer, resource.of_gpus ? resource : none, wish).Choose(wish.count);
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
