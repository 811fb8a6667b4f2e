#include "export/native.h"

#include <algorithm>

#include <fmt/core.h>

#include "export/notification_targets.h"
#include "export/otlp_status.h"
#include "model/catalogue/catalogue.h"
#include "model/device_ref.h"
#include "model/xid.h"

namespace gpuward::exporter {
namespace {

std::string TextOf(std::optional<int> number) { return number ? std::to_string(*number) : ""; }

class NativeWriter {
 public:
  NativeWriter(MetricSink& out, const Node& node) : out_(out), node_(node) {
    for (const Gpu& gpu : node.gpus) {
      const LabelSet labels =
          LabelSet().Add("gpu", TextOf(gpu.index)).Add("uuid", gpu.identity.uuid);
      gpus_.push_back({gpu, labels});
      for (const Partition& partition : gpu.sample.partitions) {
        partitions_.push_back({{&gpu, &partition}, labels.With("partition_uuid", partition.uuid)});
      }
    }
  }

  void WriteAgent(const AgentStatus& status) {
    StartGauge("gpuward_build_info", "The agent's version.");
    out_.AddSample(LabelSet().Add("version", node_.agent.version), 1);
    StartGauge("gpuward_simulated", "1 if everything here comes from the simulator.");
    AddFlag({}, !node_.simulation.empty());
    StartGauge("gpuward_config_loaded",
               "0 if the last reload failed, and the config before it is in use.");
    AddFlag({}, status.config_loaded);
    StartGauge("gpuward_store_up", "0 while history, jobs and events cannot be stored.");
    AddFlag({}, node_.agent.store_error.empty());
    StartGauge("gpuward_probes",
               "The number of probe processes, including any that are stuck and cannot be killed.");
    out_.AddSample({}, static_cast<double>(status.probes));
    StartGauge("gpuward_on_change_failures",
               "How many runs of health.on_change have failed in a row.");
    out_.AddSample({}, status.on_change_failures);
    WriteNotificationTargets(out_, status.notification_targets);
    WriteOtlpStatus(out_, status.otlp);

    StartGauge("gpuward_driver_up", "1 if the vendor's driver can be opened.");
    for (const DriverStatus& driver : node_.drivers) {
      AddFlag(LabelSet().Add("vendor", EnumName(driver.vendor)), driver.state == DriverState::kOk);
    }
    StartGauge("gpuward_driver_info", "Each vendor's driver.");
    for (const DriverStatus& driver : node_.drivers) {
      LabelSet labels;
      labels.Add("vendor", EnumName(driver.vendor)).Add("state", EnumName(driver.state));
      out_.AddSample(labels.Add("version", driver.version), 1);
    }
  }

  void WriteGpus(std::chrono::nanoseconds now) {
    StartGauge("gpuward_gpu_info", "What each GPU is. Join on uuid.");
    for (const auto& [gpu, labels] : gpus_) out_.AddSample(WithInfoLabels(gpu, labels), 1);
    StartGauge("gpuward_gpu_up", "1 if the GPU's readings are current.");
    for (const auto& [gpu, labels] : gpus_) AddFlag(labels, IsUp(gpu));
    StartGauge("gpuward_gpu_suspended", "1 while the GPU is asleep, and so is not read.");
    for (const auto& [gpu, labels] : gpus_) {
      if (TraitsOf(gpu.vendor).uses_drm && IsUp(gpu)) AddFlag(labels, gpu.sample.suspended);
    }
    StartGauge("gpuward_gpu_health", "1 for the GPU's state of health, 0 for the others.");
    for (const auto& [gpu, labels] : gpus_) AddStates(labels, gpu.health);
    StartGauge("gpuward_gpu_allocation", "1 for the GPU's allocation state, 0 for the others.");
    for (const auto& [gpu, labels] : gpus_) AddStates(labels, gpu.allocation);
    StartGauge("gpuward_gpu_compute_mode", "The GPU's compute mode.");
    for (const auto& [gpu, labels] : gpus_) {
      if (const auto mode = gpu.sample.compute_mode)
        out_.AddSample(labels.With("mode", EnumName(*mode)), 1);
    }
    StartGauge("gpuward_sample_age_seconds",
               "Age of the GPU's last reading at this round's first scrape.");
    for (const auto& [gpu, labels] : gpus_) {
      if (const auto age = AgeOf(gpu, now)) out_.AddSample(labels, *age);
    }
    for (const MetricInfo& metric : Catalogue()) {
      StartCatalogueFamily(PrometheusName(metric), metric);
      for (const auto& [gpu, labels] : gpus_) AddReading(labels, gpu.sample.readings[metric.id]);
    }
  }

  void WriteFaults() {
    StartGauge("gpuward_node_health",
               "1 for the node's own state of health, apart from its GPUs, 0 for the others.");
    AddStates(LabelSet(), HealthOfNodeItself(node_));
    StartGauge("gpuward_node_finding", "1 for each reason why the node's own health is not ok.");
    for (const HealthReason& finding : node_.findings) {
      if (finding.severity == Health::kOk) continue;
      out_.AddSample(
          LabelSet().Add("code", finding.code).Add("severity", EnumName(finding.severity)), 1);
    }
    StartGauge("gpuward_network_port_active",
               "1 if an InfiniBand or RoCE port that has been active still is.");
    for (const NetworkPort& port : node_.network_ports)
      AddFlag(LabelSet().Add("port", port.name), port.active);
    StartGauge("gpuward_gpu_finding", "1 for each reason why the GPU's health is not ok.");
    for (const auto& [gpu, labels] : gpus_) {
      for (const HealthReason& reason : gpu.reasons)
        out_.AddSample(labels.With("code", reason.code).Add("severity", EnumName(reason.severity)),
                       1);
    }
    StartGauge("gpuward_gpu_notice", "1 for each finding that leaves the GPU's health ok.");
    for (const auto& [gpu, labels] : gpus_) {
      for (const HealthReason& notice : gpu.notices)
        out_.AddSample(labels.With("code", notice.code), 1);
    }
    StartGauge("gpuward_gpu_repair", "1 for the step of the GPU's latest repair, or how it ended.");
    for (const Repair& repair : node_.repairs) {
      LabelSet labels = LabelSet().Add("gpu", TextOf(repair.index)).Add("uuid", repair.uuid);
      labels.Add("step", EnumName(repair.step)).Add("remedy", EnumName(repair.remedy));
      out_.AddSample(labels, 1);
    }
    out_.StartFamily(
        {"gpuward_xid_errors_total", MetricType::kCounter, "Xid errors since the node booted."});
    for (const auto& [gpu, labels] : gpus_) {
      for (const XidCount& xid : gpu.xids) {
        out_.AddSample(
            labels.With("xid", TextOf(xid.code)).Add("cause", EnumName(InfoOfXid(xid.code).cause)),
            static_cast<double>(xid.count));
      }
    }
  }

  void WritePartitions() {
    StartGauge("gpuward_partition_info", "What each partition is. Join on partition_uuid.");
    for (const auto& [device, labels] : partitions_) {
      out_.AddSample(labels.With("profile", device.partition->profile)
                         .Add("gpu_instance", TextOf(device.partition->gpu_instance))
                         .Add("compute_instance", TextOf(device.partition->compute_instance)),
                     1);
    }
    StartGauge("gpuward_partition_allocation",
               "1 for the partition's allocation state, 0 for the others.");
    for (const auto& [device, labels] : partitions_)
      AddStates(labels, device.partition->allocation);
    for (const MetricInfo& metric : Catalogue()) {
      if (metric.scope == MetricScope::kGpu) continue;
      StartCatalogueFamily(PrometheusName(metric, "gpuward_partition_"), metric);
      for (const auto& [device, labels] : partitions_) {
        if (metric.scope == MetricScope::kInstance &&
            SharesInstanceWithEarlier(*device.gpu, *device.partition))
          continue;
        AddReading(labels, device.CurrentReadings()[metric.id]);
      }
    }
  }

  void WriteTilesAndEngines() {
    for (const MetricInfo& metric : Catalogue()) {
      if (!metric.per_tile) continue;
      StartCatalogueFamily(PrometheusName(metric, "gpuward_tile_"), metric);
      for (const auto& [gpu, labels] : gpus_) {
        for (int number = 0; const Tile& tile : gpu.sample.tiles)
          AddReading(labels.With("tile", TextOf(number++)), tile.readings[metric.id]);
      }
    }
    StartGauge(
        PrometheusName(InfoOf(Metric::kUtilization), "gpuward_engine_"),
        "The share of time in which an engine had work. A series with no engine number is the "
        "mean over all engines of its kind.");
    for (const auto& [gpu, labels] : gpus_) {
      for (const Engine& engine : gpu.sample.engines) {
        // Two engines of an unknown kind could have the same labels.
        if (engine.kind == EngineKind::kOther) continue;
        out_.AddSample(labels.With("kind", EnumName(engine.kind))
                           .Add("engine", TextOf(engine.instance))
                           .Add("tile", TextOf(engine.tile)),
                       engine.utilization_ratio);
      }
    }
  }

 private:
  struct LabelledGpu {
    const Gpu& gpu;
    LabelSet labels;
  };
  struct LabelledPartition {
    DeviceRef device;
    LabelSet labels;
  };

  LabelSet WithInfoLabels(const Gpu& gpu, const LabelSet& labels) const {
    return labels.With("vendor", EnumName(gpu.vendor))
        .Add("name", gpu.identity.name)
        .Add("pci_address", gpu.identity.pci_address)
        .Add("pci_id", gpu.identity.pci_id)
        .Add("minor", TextOf(gpu.identity.minor))
        .Add("numa_node", TextOf(gpu.sample.topology.numa_node))
        .Add("driver_version", DriverVersionOf(node_, gpu.vendor))
        .Add("node", node_.name)
        .Add("simulated", node_.simulation.empty() ? "false" : "true");
  }

  void StartGauge(std::string name, std::string_view help) {
    out_.StartFamily({std::move(name), MetricType::kGauge, help});
  }
  void StartCatalogueFamily(std::string name, const MetricInfo& metric) {
    out_.StartFamily(
        {std::move(name),
         metric.kind == MetricKind::kCounter ? MetricType::kCounter : MetricType::kGauge,
         metric.meaning});
  }
  void AddFlag(const LabelSet& labels, bool set) { out_.AddSample(labels, set ? 1 : 0); }
  void AddReading(const LabelSet& labels, const Reading& reading) {
    if (reading) out_.AddSample(labels, *reading);
  }
  template <typename State>
  void AddStates(const LabelSet& labels, State current) {
    for (const State state : kAllValues<State>)
      AddFlag(labels.With("state", EnumName(state)), state == current);
  }

  MetricSink& out_;
  const Node& node_;
  std::vector<LabelledGpu> gpus_;
  std::vector<LabelledPartition> partitions_;
};

}  // namespace

void WriteNative(MetricSink& out, const Node& node, const AgentStatus& status,
                 std::chrono::nanoseconds now) {
  NativeWriter writer(out, node);
  writer.WriteAgent(status);
  writer.WriteGpus(now);
  writer.WriteFaults();
  writer.WritePartitions();
  writer.WriteTilesAndEngines();
}

}  // namespace gpuward::exporter
