#include "probe/nvidia/device.h"

#include <fmt/core.h>

#include "base/time/clock.h"
#include "probe/drm/pci.h"
#include "probe/nvidia/activity.h"
#include "probe/nvidia/attributes.h"
#include "probe/nvidia/energy_count.h"
#include "probe/nvidia/error_locations.h"
#include "probe/nvidia/fabric.h"
#include "probe/nvidia/links.h"
#include "probe/nvidia/mig.h"
#include "probe/nvidia/processes.h"
#include "probe/nvidia/properties.h"
#include "probe/nvidia/read_schedule.h"
#include "probe/nvidia/sensors.h"
#include "probe/nvidia/topology.h"
#include "probe/nvidia/utilization_buffer.h"
#include "probe/nvidia/wear.h"
#include "probe/nvidia/xid_watch.h"

namespace gpuward::probe::nvidia {
namespace {

std::optional<gpuward::ComputeMode> ModeOf(const NvmlResult<ComputeMode>& mode) {
  using enum gpuward::ComputeMode;
  if (!mode) return mode.error() == Return::kNotSupported ? std::nullopt : std::optional(kUnknown);
  switch (*mode) {
    case ComputeMode::kDefault:
      return kDefault;
    case ComputeMode::kExclusiveThread:
      return kExclusiveThread;
    case ComputeMode::kProhibited:
      return kProhibited;
    case ComputeMode::kExclusiveProcess:
      return kExclusiveProcess;
  }
  return kUnknown;
}

/// Whether GPM has the value, or will have in the next round.
bool GpmProvides(const Reading& reading) { return reading || IsAbsent(reading, Missing::kStale); }

/// A GPU that is part of the processor has no memory of its own, and no PCIe link. Its driver
/// invents a link, and some versions report the host's memory as the GPU's.
bool IsIntegrated(const Identity& identity, const Readings& readings) {
  return identity.name.ends_with(" GB10") ||
         IsAbsent(readings[Metric::kMemoryTotal], Missing::kNotSupported);
}

void DiscardMemoryAndPcie(const RoundPlan& round, Readings& readings) {
  for (const MetricInfo& metric : Catalogue()) {
    const bool made_up =
        metric.collector == Collector::kMemory || metric.collector == Collector::kPcie;
    if (made_up && round.Enabled(metric.collector)) {
      readings[metric.id] = Absent(Missing::kNotSupported);
    }
  }
}

class NvidiaDevice final : public VendorDevice {
 public:
  NvidiaDevice(const NvmlLibrary& nvml, Device device, Identity identity, std::string slot)
      : nvml_(nvml),
        device_(device),
        identity_(std::move(identity)),
        slot_(std::move(slot)),
        mig_(nvml, device) {}

  const Identity& Identify() const override { return identity_; }

  std::expected<void, GpuFault> Read(const RoundPlan& plan, Sample& sample) override {
    CallStats& stats = CallStats::OfThisThread() = {};
    const auto now = SinceBoot();
    Readings& readings = sample.readings;
    RoundPlan round = plan;
    // A sample starts blank when the set of collectors changes, so everything is read again.
    if (!sample.nvidia) Forget();
    schedule_.SkipUnsupported(round);

    // No collector can disable this call, because it shows whether the GPU responds at all.
    sample.compute_mode = ModeOf(nvml_.DeviceGetComputeMode.Get(device_));
    ReadUse(nvml_, device_, round, readings);
    schedule_.SkipUnchanging(round, readings);
    // GPM comes early, so that its samples are as far apart as the rounds are.
    const Readings activity = ReadActivity(round, now);
    ReadSensors(nvml_, device_, round, readings);
    if (round.Enabled(Collector::kActivity)) CopyActivity(activity, readings);
    ReadProcesses(round, now, sample);
    round.Read(readings, Metric::kEnergy, [&] { return ReadEnergy(round, sample); });
    if (IsIntegrated(identity_, readings)) {
      DiscardMemoryAndPcie(round, readings);
    } else {
      ReadPcieRates(round, activity, readings);
      drm::ReadSlot(slot_, round, readings);
    }
    ReadAffinity(nvml_, device_, round, sample.topology);
    links_.Read(round, sample);
    fabric_.Read(round, sample);
    wear_.Read(round, now, readings);
    error_locations_.Read(round, sample);
    ReadLinkRates(round, activity, readings);
    WatchXids(round, readings);
    attributes_.Read(round, sample);
    if (schedule_.HasOtherMode(readings)) properties_.Forget();
    properties_.Read(round, DetailsOf(sample));

    // Detecting a needed reset requires no extra call, so it is reported even if the collector is
    // off.
    Reading& recovery = readings[Metric::kRecoveryAction];
    if (!round.Enabled(Collector::kFaults)) recovery = Absent(Missing::kDisabled);
    if (stats.needs_reset && recovery.value_or(0) == 0) recovery = 1;
    schedule_.EndRound(round, sample);
    if (const std::optional<GpuFault> fault = stats.DetectFault()) return std::unexpected(*fault);
    return {};
  }

  // This is short enough to catch a spike of 300 ms, at half the cost of the usual period.
  std::chrono::milliseconds FastSamplePeriod() const override {
    return std::chrono::milliseconds(200);
  }

  void TakeFastSample(const RoundPlan& round, const Sample& sample,
                      FastSamples& fast_samples) override {
    CallStats::OfThisThread() = {};
    if (utilization_buffer_.IsFillingUp(fast_samples.Now()))
      utilization_buffer_.Drain(nvml_, device_, fast_samples.Now(), fast_samples);
    if (sample.readings[Metric::kUtilization] && !utilization_buffer_.Works()) {
      fast_samples.RecordUtilization(
          Scaled(nvml_.DeviceGetUtilizationRates.Get(device_), &Utilization::gpu, kPercent));
    }
    if (!round.Enabled(Collector::kMemory)) return;
    const Reading& last = sample.readings[Metric::kMemoryUsed];
    fast_samples.RecordMemory("", last ? MemoryUsed(nvml_, device_, round) : last, [&] {
      return sample.partitions.empty() ? processes_.ReadBetweenRounds(nvml_, device_, round)
                                       : std::vector<Process>();
    });
    mig_.TakeFastSample(round, fast_samples);
  }

  void TakeDriversSamples(const Sample& sample, FastSamples& fast_samples) override {
    if (sample.readings[Metric::kUtilization])
      utilization_buffer_.Drain(nvml_, device_, sample.read_at, fast_samples);
  }

  bool WatchesXids() const override { return xids_ && xids_->State(); }
  std::vector<Xid> TakeXids() override { return xids_ ? xids_->Take() : std::vector<Xid>(); }

 private:
  void Forget() {
    properties_.Forget();
    error_locations_.Forget();
  }

  Readings ReadActivity(const RoundPlan& round, std::chrono::nanoseconds now) {
    if (!round.Enabled(Collector::kActivity)) gpm_.reset();
    if (!gpm_ && round.Due(Collector::kActivity, ReadPace::kEveryMinute) &&
        SupportsGpm(nvml_, device_)) {
      gpm_.emplace(nvml_, device_);
    }
    if (!gpm_) return Readings();
    return IsActivityDue(round) ? gpm_->Read(now) : gpm_->LastReadings();
  }

  void ReadProcesses(const RoundPlan& round, std::chrono::nanoseconds now, Sample& sample) {
    mig_.Read(round, gpm_.has_value(), now, sample);
    if (!sample.partitions.empty()) return;
    if (schedule_.IsAtRest() && !round.Due(Metric::kRunningProcesses)) return;
    sample.processes = processes_.Read(nvml_, device_, round, sample.readings);
    if (round.Enabled(Collector::kUtilization))
      process_utilization_.Fill(nvml_, device_, now, sample.processes);
  }

  Reading ReadEnergy(const RoundPlan& round, const Sample& sample) {
    return energy_.Update(
        {.now = SinceBoot(),
         .watts = sample.readings[Metric::kPower],
         .counter_is_due = round.exact || round.slowest >= EnergyCount::kPace,
         .in_use = !schedule_.IsAtRest(),
         .processes_changed = round.saw_new_process || schedule_.HasOtherProcesses(sample)},
        [&] { return Scaled(nvml_.DeviceGetTotalEnergyConsumption.Get(device_), kMilli); });
  }

  void ReadPcieRates(const RoundPlan& round, const Readings& activity, Readings& readings) const {
    if (!round.Enabled(Collector::kPcie)) return;
    for (const auto& [metric, counter] : {std::pair(Metric::kPcieTx, PcieCounter::kTx),
                                          std::pair(Metric::kPcieRx, PcieCounter::kRx)}) {
      if (GpmProvides(activity[metric])) {
        readings[metric] = activity[metric];
      } else if (round.Due(metric) && round.slowest >= ReadPace::kEvery5Seconds) {
        // The call blocks for 20 ms.
        readings[metric] = Scaled(nvml_.DeviceGetPcieThroughput.Get(device_, counter), kKibi);
      }
    }
  }

  void ReadLinkRates(const RoundPlan& round, const Readings& activity, Readings& readings) {
    if (!round.Enabled(Collector::kLinks)) return;
    // GPM would report 0 for a GPU without links.
    if (IsAbsent(readings[Metric::kActiveLinks], Missing::kNotSupported)) {
      readings[Metric::kLinkTx] = readings[Metric::kLinkRx] = Absent(Missing::kNotSupported);
      return;
    }
    if (GpmProvides(activity[Metric::kLinkTx])) {
      readings[Metric::kLinkTx] = activity[Metric::kLinkTx];
      readings[Metric::kLinkRx] = activity[Metric::kLinkRx];
      return;
    }
    if (!round.Due(Metric::kLinkTx)) return;
    std::array counts{RequestFor(Field::kLinkTxKibibytes, kAllLinks),
                      RequestFor(Field::kLinkRxKibibytes, kAllLinks)};
    ReadFields(nvml_, device_, counts);
    const auto now = SinceBoot();
    readings[Metric::kLinkTx] = link_tx_.Update(ValueOf(counts[0], kKibi), now);
    readings[Metric::kLinkRx] = link_rx_.Update(ValueOf(counts[1], kKibi), now);
  }

  void WatchXids(const RoundPlan& round, Readings& readings) {
    const bool try_again = round.slowest == ReadPace::kEveryMinute && !readings[Metric::kLastXid];
    if (!round.Enabled(Collector::kFaults) || try_again) xids_.reset();
    round.Read(readings, Metric::kLastXid, [&] {
      if (!xids_) xids_.emplace(nvml_, device_);
      return xids_->State();
    });
  }

  const NvmlLibrary& nvml_;
  Device device_;
  Identity identity_;
  ReadSchedule schedule_;
  EnergyCount energy_;
  UtilizationBuffer utilization_buffer_;
  std::string slot_;  // The sysfs directory of the PCIe port above the GPU.
  AttributeReader attributes_{nvml_, device_};
  PropertyReader properties_{nvml_, device_};
  ErrorLocations error_locations_{nvml_, device_};
  MigInstances mig_;
  NvLinks links_{nvml_, device_};
  Fabric fabric_{nvml_, device_};
  MemoryWear wear_{nvml_, device_, identity_.minor.value_or(0)};
  std::optional<Gpm> gpm_;
  std::optional<XidWatch> xids_;
  ProcessLists processes_;
  ProcessUtilization process_utilization_;
  CounterRate link_tx_;
  CounterRate link_rx_;
};

}  // namespace

std::expected<std::unique_ptr<VendorDevice>, GpuFault> OpenDevice(const NvmlLibrary& nvml,
                                                                  int ordinal,
                                                                  const std::string& sysroot) {
  const CallStats& stats = CallStats::OfThisThread() = {};
  const auto device = nvml.DeviceGetHandleByIndex_v2.Get(static_cast<unsigned>(ordinal));
  if (!device) return std::unexpected(FaultFor(device.error()));

  // A failed call must not be treated as "no such value". The GPU would get a new identity, and
  // could escape a filter.
  std::optional<Return> failure;
  const auto noted = [&](auto outcome) {
    if (!outcome && MissingFor(outcome.error()) != Missing::kNotSupported)
      failure = outcome.error();
    return outcome;
  };
  Identity identity{.uuid = noted(nvml.DeviceGetUUID.Text(*device)).value_or(""),
                    .name = noted(nvml.DeviceGetName.Text(*device)).value_or("")};
  if (const auto pci = noted(nvml.DeviceGetPciInfo_v3.Get(*device))) {
    identity.pci_address = AddressOf(*pci);
    identity.pci_id =
        fmt::format("{:04x}:{:04x}", pci->pci_device_id & 0xFFFF, pci->pci_device_id >> 16);
  }
  if (const auto minor = nvml.DeviceGetMinorNumber.Get(*device)) {
    identity.minor = static_cast<int>(*minor);
  }

  if (stats.lost) failure = Return::kGpuIsLost;
  if (failure) return std::unexpected(FaultFor(*failure));
  if (identity.uuid.empty() && identity.pci_address.empty()) {
    return std::unexpected(GpuFault{FaultKind::kError, "the GPU has neither UUID nor PCI address"});
  }
  std::string slot = fmt::format("{}/sys/bus/pci/devices/{}/..", sysroot, identity.pci_address);
  return std::make_unique<NvidiaDevice>(nvml, *device, std::move(identity), std::move(slot));
}

}  // namespace gpuward::probe::nvidia
