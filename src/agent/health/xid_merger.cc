#include "agent/health/xid_merger.h"

#include <algorithm>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// A probe that hangs in a call reports its events only afterwards.
constexpr auto kLongestDelay = 30s;
constexpr std::size_t kMaxSightings = 2048;

}  // namespace

bool XidMerger::IsNew(const std::string& uuid, int code, int source, std::chrono::nanoseconds at) {
  for (Sighting& earlier : sightings_) {
    if (earlier.code == code && abs(at - earlier.at) < kLongestDelay && earlier.uuid == uuid &&
        std::ranges::count(earlier.sources, source) == 0) {
      earlier.sources.push_back(source);
      return false;
    }
  }
  if (sightings_.size() == kMaxSightings) sightings_.pop_front();
  sightings_.push_back({uuid, code, at, {source}});
  return true;
}

std::size_t XidMerger::RecentCount(const std::string& uuid, int code,
                                   std::chrono::nanoseconds at) const {
  return std::ranges::count_if(sightings_, [&](const Sighting& earlier) {
    return earlier.code == code && at - earlier.at < 1min && earlier.uuid == uuid;
  });
}

}  // namespace gpuward::agent
