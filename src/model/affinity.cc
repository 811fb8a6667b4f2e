#include "model/affinity.h"

#include <algorithm>
#include <tuple>

#include "model/topology.h"

namespace gpuward {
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

class SetSearch {
 public:
  SetSearch(const Affinities& affinities, std::span<const std::size_t> free, std::size_t count,
            std::span<const std::size_t> given)
      : affinities_(affinities), wanted_(std::min(count, free.size())) {
    for (const std::size_t gpu : free) {
      Candidate& candidate = candidates_.emplace_back(gpu);
      for (const std::size_t other : given) candidate.affinity_to_picked += affinities[other][gpu];
      for (const std::size_t other : free) candidate.affinity_to_free += affinities[gpu][other];
    }
  }

  std::vector<std::size_t> Run() && {
    if (wanted_ == 0) return {};
    candidates_.size() <= kMaxToSearchFully ? Search(0) : GrowFromEach();
    std::vector<std::size_t> positions;
    positions.reserve(best_.size());
    for (const Candidate* candidate : best_) positions.push_back(candidate - candidates_.data());
    return positions;
  }

 private:
  struct Candidate {
    std::size_t gpu;
    int picked = 0;
    int affinity_to_picked = 0;  // The sum of its affinities to the picked and the given devices.
    int affinity_to_free = 0;    // The sum of its affinities to the free devices.
  };

  /// A `sign` of 1 picks the candidate, and a `sign` of -1 undoes that.
  void Pick(Candidate& candidate, int sign) {
    candidate.picked += sign;
    for (Candidate& other : candidates_)
      other.affinity_to_picked += sign * affinities_[candidate.gpu][other.gpu];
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

  const Affinities& affinities_;
  std::size_t wanted_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate*> set_;
  std::vector<Candidate*> best_;
  std::pair<std::int64_t, std::int64_t> score_;
  std::pair<std::int64_t, std::int64_t> best_score_;
};

}  // namespace

Affinities AffinitiesOf(std::span<const Gpu> gpus) {
  Affinities affinities;
  for (const Gpu& gpu : gpus) {
    std::vector<int>& row = affinities.emplace_back();
    for (const Gpu& other : gpus) row.push_back(AffinityOf(gpu, other));
  }
  return affinities;
}

std::vector<std::size_t> BestConnectedSet(const Affinities& affinities,
                                          std::span<const std::size_t> free, std::size_t count,
                                          std::span<const std::size_t> given) {
  return SetSearch(affinities, free, count, given).Run();
}

}  // namespace gpuward
