#include "probe/driver.h"

#include <fmt/core.h>

namespace gpuward::probe {
namespace {

thread_local std::atomic<std::chrono::steady_clock::time_point>* progress = nullptr;

}  // namespace

Readings RoundPlan::Blank() const {
  Readings readings;
  for (const MetricInfo& metric : Catalogue()) {
    if (!Enabled(metric.collector)) readings[metric.id] = Absent(Missing::kDisabled);
  }
  return readings;
}

std::string UuidFromPci(const Identity& identity) {
  const auto digits = [](std::string text) {
    std::erase_if(text, [](char c) { return c == ':' || c == '.'; });
    return text;
  };
  const std::string address = fmt::format("{:0>16}", digits(identity.pci_address));
  return fmt::format("GPU-{:0>8}-0000-0000-{}-{}", digits(identity.pci_id), address.substr(0, 4),
                     address.substr(4));
}

void NoteProgress() {
  if (progress) progress->store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
}

void SetProgressTimestamp(std::atomic<std::chrono::steady_clock::time_point>* time) {
  progress = time;
}

}  // namespace gpuward::probe
