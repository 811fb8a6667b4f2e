#include "host/rank_reader.h"

#include <algorithm>
#include <atomic>

#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxEnvironmentBytes = std::size_t{4} << 20;
constexpr std::uint64_t kMaxRank = 10'000'000;

}  // namespace

std::optional<int> RankIn(std::string_view environment) {
  const std::vector<std::string_view> variables = Split(environment, '\0');
  // A launcher that runs under another one comes first, because it numbers the actual workers.
  for (const std::string_view prefix :
       {"RANK=", "OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=", "SLURM_PROCID="}) {
    const auto found = std::ranges::find_if(
        variables, [&](std::string_view variable) { return variable.starts_with(prefix); });
    if (found == variables.end()) continue;
    const auto rank = ParseUnsigned(found->substr(prefix.size()));
    if (rank && *rank <= kMaxRank) return static_cast<int>(*rank);
  }
  return std::nullopt;
}

struct RankReader::Lookup {
  std::optional<int> rank;
  std::atomic<bool> is_done = false;  // The worker sets it after `rank`.
};

std::map<std::uint32_t, int> RankReader::RanksOf(const Processes& processes) {
  auto earlier = std::exchange(lookups_, {});
  std::map<std::uint32_t, int> ranks;
  bool all_are_done = true;
  for (const auto& process : processes) {
    std::shared_ptr<Lookup>& lookup = lookups_[process] = std::move(earlier[process]);
    if (!lookup) {
      lookup = std::make_shared<Lookup>();
      if (!worker_) worker_ = std::make_unique<Worker>();
      worker_->Post([lookup, path = fmt::format("{}/{}/environ", proc_root_, process.first)] {
        lookup->rank = RankIn(ReadFile(path, kMaxEnvironmentBytes).value_or(""));
        lookup->is_done = true;
      });
    }
    if (!lookup->is_done) {
      all_are_done = false;
    } else if (const std::optional<int> rank = lookup->rank) {
      ranks[process.first] = *rank;
    }
  }
  if (all_are_done) worker_.reset();
  return ranks;
}

}  // namespace gpuward
