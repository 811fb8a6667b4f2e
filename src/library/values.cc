// Implements the functions of gpuward.h that need no client.

#include <algorithm>
#include <cmath>
#include <utility>

#include "library/snapshot_view.h"
#include "model/allocation.h"
#include "model/catalogue/rows.h"

namespace {

using gpuward::Metric;
using Key = std::array<char, 48>;

/// The metrics' keys, copied at compile time, so that the library contains neither the rest of the
/// catalogue nor pointers that the dynamic loader must relocate.
constexpr auto kKeys = [] {
  std::array<Key, gpuward::kMetricCount> keys{};
  for (const gpuward::MetricInfo& row : gpuward::catalogue::kRows) {
    Key& key = keys[std::to_underlying(row.id)];
    *std::ranges::copy(row.key, key.begin()).out = '\0';
  }
  return keys;
}();

static_assert(Metric{GPUWARD_UTILIZATION_RATIO} == Metric::kUtilization &&
              Metric{GPUWARD_MEMORY_USED_BYTES} == Metric::kMemoryUsed &&
              Metric{GPUWARD_MEMORY_FREE_BYTES} == Metric::kMemoryFree &&
              Metric{GPUWARD_MEMORY_TOTAL_BYTES} == Metric::kMemoryTotal &&
              Metric{GPUWARD_TEMPERATURE_CELSIUS} == Metric::kTemperature &&
              Metric{GPUWARD_POWER_WATTS} == Metric::kPower &&
              Metric{GPUWARD_ENERGY_JOULES} == Metric::kEnergy);
static_assert(GPUWARD_COMPUTE == gpuward::Process::Bit(gpuward::ContextKind::kCompute) &&
              GPUWARD_GRAPHICS == gpuward::Process::Bit(gpuward::ContextKind::kGraphics) &&
              GPUWARD_MPS == gpuward::Process::Bit(gpuward::ContextKind::kMps));

}  // namespace

gpuward_reading gpuward_read(const gpuward_device* device, int metric) {
  return device ? gpuward::library::ReadMetric(*device, metric)
                : gpuward_reading{GPUWARD_ERROR, NAN, NAN};
}

gpuward_status gpuward_processes_status(const gpuward_device* device) {
  const gpuward_reading running =
      gpuward_read(device, std::to_underlying(Metric::kRunningProcesses));
  if (!device) return running.status;
  const auto listed = static_cast<double>(device->process_count);
  if (running.status == GPUWARD_OK)
    return running.value > listed ? GPUWARD_NOT_PERMITTED : GPUWARD_OK;
  if (listed > 0) return GPUWARD_OK;
  if (running.status == GPUWARD_STALE || running.status == GPUWARD_ERROR) return running.status;
  // The agent cannot count the processes, so apply the rule of `InUse` in model/allocation.h.
  const gpuward_reading memory = gpuward_read(device, GPUWARD_MEMORY_USED_BYTES);
  const bool busy = gpuward_read(device, GPUWARD_UTILIZATION_RATIO).value > 0;
  const bool idle =
      memory.status == GPUWARD_SUSPENDED || (memory.value <= gpuward::kIdleMemoryBytes && !busy);
  return idle ? GPUWARD_OK : GPUWARD_NOT_PERMITTED;
}

const char* gpuward_text(const gpuward_device* device, const char* key) {
  return device && key ? gpuward::library::ReadTextProperty(*device, key) : "";
}

int gpuward_find_metric(const char* key) {
  const auto* found = std::ranges::find_if(
      kKeys, [&](const Key& known) { return key && std::strcmp(known.data(), key) == 0; });
  return found == kKeys.end() ? -1 : static_cast<int>(found - kKeys.begin());
}

const char* gpuward_metric_key(int metric) {
  return static_cast<std::size_t>(metric) < kKeys.size() ? kKeys[metric].data() : "";
}

const char* gpuward_status_name(gpuward_status status) {
  static constexpr std::array kNames{
      "ok",      "no_agent",      "stale",         "disabled",  "starting", "damaged",
      "too_new", "not_permitted", "not_supported", "suspended", "error"};
  return kNames[std::min<std::size_t>(status, GPUWARD_ERROR)];
}

const char* gpuward_version() { return GPUWARD_VERSION; }
