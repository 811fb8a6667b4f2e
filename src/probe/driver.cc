#include "probe/driver.h"

namespace gpuward::probe {
namespace {

thread_local std::atomic<unsigned>* progress = nullptr;

}  // namespace

Readings Round::Blank() const {
  Readings readings;
  for (const MetricInfo& metric : Catalogue()) {
    if (!Enabled(metric.collector)) readings[metric.id] = Absent(Missing::kDisabled);
  }
  return readings;
}

void NoteProgress() {
  if (progress) progress->fetch_add(1, std::memory_order_relaxed);
}

void CountProgressIn(std::atomic<unsigned>* counter) { progress = counter; }

}  // namespace gpuward::probe
