#include "probe/driver.h"

namespace gpuward::probe {
namespace {

thread_local std::atomic<std::chrono::steady_clock::time_point>* progress = nullptr;

}  // namespace

Readings Round::Blank() const {
  Readings readings;
  for (const MetricInfo& metric : Catalogue()) {
    if (!Enabled(metric.collector)) readings[metric.id] = Absent(Missing::kDisabled);
  }
  return readings;
}

void NoteProgress() {
  if (progress) progress->store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
}

void NoteProgressIn(std::atomic<std::chrono::steady_clock::time_point>* time) { progress = time; }

}  // namespace gpuward::probe
