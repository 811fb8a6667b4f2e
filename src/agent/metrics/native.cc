#include "agent/metrics/native.h"

#include <algorithm>

#include <fmt/core.h>

#include "model/catalogue/catalogue.h"
#include "model/xid.h"

namespace gpuward::agent {
namespace {

using Type = Exposition::Type;

std::string TextOf(std::optional<int> number) { return number ? std::to_string(*number) : ""; }

class NativeWriter {
 public:
  NativeWriter(Exposition& out, const Node& node) : out_(out), node_(node) {
    for (const Gpu& gpu : node.gpus) {
      const Labels labels = Labels().Add("gpu", TextOf(gpu.index)).Add("uuid", gpu.identity.uuid);
      gpus_.push_back({gpu, labels});
      for (const Partition& partition : gpu.sample.partitions) {
        partitions_.push_back({gpu, partition, labels.With("partition_uuid", partition.uuid)});
      }
    }
  }

  void WriteAgent(const Vitals& vitals) {
    Gauge("gpuward_build_info", "The agent's version.");
    out_.Sample(Labels().Add("version", node_.agent.version), 1);
    Gauge("gpuward_simulated", "1 if everything here comes from the simulator.");
    Flag({}, !node_.simulation.empty());
    Gauge("gpuward_config_loaded",
          "0 if the last reload failed, and the config before it is in use.");
    Flag({}, vitals.config_loaded);
    Gauge("gpuward_store_up", "0 while history, jobs and events cannot be stored.");
    Flag({}, node_.agent.store_error.empty());
    Gauge("gpuward_probes", "Probe processes, including any that the kernel will not let die.");
    out_.Sample({}, static_cast<double>(vitals.probes));

    Gauge("gpuward_driver_up", "1 if the vendor's driver can be opened.");
    for (const DriverStatus& driver : node_.drivers) {
      Flag(Labels().Add("vendor", Word(driver.vendor)), driver.state == DriverState::kOk);
    }
    Gauge("gpuward_driver_info", "Each vendor's driver.");
    for (const DriverStatus& driver : node_.drivers) {
      Labels labels;
      labels.Add("vendor", Word(driver.vendor)).Add("state", Word(driver.state));
      out_.Sample(labels.Add("version", driver.version), 1);
    }
  }

  void WriteGpus(std::chrono::nanoseconds now) {
    Gauge("gpuward_gpu_info", "What each GPU is. Join on uuid.");
    for (const auto& [gpu, labels] : gpus_) out_.Sample(Described(gpu, labels), 1);
    Gauge("gpuward_gpu_up", "1 if the GPU's readings are current.");
    for (const auto& [gpu, labels] : gpus_) Flag(labels, IsUp(gpu));
    Gauge("gpuward_gpu_suspended", "1 while the GPU is asleep, and so is not read.");
    for (const auto& [gpu, labels] : gpus_) {
      if (gpu.vendor != Vendor::kNvidia && IsUp(gpu)) Flag(labels, gpu.sample.suspended);
    }
    Gauge("gpuward_gpu_health", "1 for the GPU's state of health, 0 for the others.");
    for (const auto& [gpu, labels] : gpus_) States(labels, gpu.health);
    Gauge("gpuward_gpu_allocation", "1 for the GPU's allocation state, 0 for the others.");
    for (const auto& [gpu, labels] : gpus_) States(labels, gpu.allocation);
    Gauge("gpuward_gpu_compute_mode", "The GPU's compute mode.");
    for (const auto& [gpu, labels] : gpus_) {
      if (const auto mode = gpu.sample.compute_mode)
        out_.Sample(labels.With("mode", Word(*mode)), 1);
    }
    Gauge("gpuward_sample_age_seconds",
          "Age of the GPU's last reading at this round's first scrape.");
    for (const auto& [gpu, labels] : gpus_) {
      if (const auto age = AgeOf(gpu, now)) out_.Sample(labels, *age);
    }
    for (const MetricInfo& metric : Catalogue()) {
      Family(PrometheusName(metric), metric);
      for (const auto& [gpu, labels] : gpus_) Value(labels, gpu.sample.readings[metric.id]);
    }
  }

  void WriteFaults() {
    Gauge("gpuward_gpu_finding", "1 for each reason why the GPU's health is not ok.");
    for (const auto& [gpu, labels] : gpus_) {
      for (const HealthReason& reason : gpu.reasons)
        out_.Sample(labels.With("code", reason.code).Add("severity", Word(reason.severity)), 1);
    }
    out_.Family("gpuward_xid_errors_total", Type::kCounter, "Xid errors since the node booted.");
    for (const auto& [gpu, labels] : gpus_) {
      for (const XidCount& xid : gpu.xids) {
        out_.Sample(
            labels.With("xid", TextOf(xid.code)).Add("cause", Word(InfoOfXid(xid.code).cause)),
            static_cast<double>(xid.count));
      }
    }
  }

  void WritePartitions() {
    Gauge("gpuward_partition_info", "What each partition is. Join on partition_uuid.");
    for (const auto& [gpu, partition, labels] : partitions_) {
      out_.Sample(labels.With("profile", partition.profile)
                      .Add("gpu_instance", TextOf(partition.gpu_instance))
                      .Add("compute_instance", TextOf(partition.compute_instance)),
                  1);
    }
    Gauge("gpuward_partition_allocation",
          "1 for the partition's allocation state, 0 for the others.");
    for (const auto& [gpu, partition, labels] : partitions_) States(labels, partition.allocation);
    for (const MetricInfo& metric : Catalogue()) {
      if (metric.scope == Scope::kGpu) continue;
      Family(PrometheusName(metric, "gpuward_partition_"), metric);
      for (const auto& [gpu, partition, labels] : partitions_) {
        if (metric.scope == Scope::kInstance && SharesInstance(gpu, partition)) continue;
        Value(labels, partition.readings[metric.id]);
      }
    }
  }

  void WriteTilesAndEngines() {
    for (const MetricInfo& metric : Catalogue()) {
      if (!metric.per_tile) continue;
      Family(PrometheusName(metric, "gpuward_tile_"), metric);
      for (const auto& [gpu, labels] : gpus_) {
        for (int number = 0; const Tile& tile : gpu.sample.tiles)
          Value(labels.With("tile", TextOf(number++)), tile.readings[metric.id]);
      }
    }
    Gauge(
        PrometheusName(InfoOf(Metric::kUtilization), "gpuward_engine_"),
        "Share of time in which an engine had work. With no number, the mean of all of its kind.");
    for (const auto& [gpu, labels] : gpus_) {
      for (const Engine& engine : gpu.sample.engines) {
        if (engine.kind == EngineKind::kOther) continue;  // Two might have the same labels.
        out_.Sample(labels.With("kind", Word(engine.kind))
                        .Add("engine", TextOf(engine.instance))
                        .Add("tile", TextOf(engine.tile)),
                    engine.utilization_ratio);
      }
    }
  }

 private:
  struct LabelledGpu {
    const Gpu& gpu;
    Labels labels;
  };
  struct LabelledPartition {
    const Gpu& gpu;
    const Partition& partition;
    Labels labels;
  };

  Labels Described(const Gpu& gpu, const Labels& labels) const {
    return labels.With("vendor", Word(gpu.vendor))
        .Add("name", gpu.identity.name)
        .Add("pci_address", gpu.identity.pci_address)
        .Add("pci_id", gpu.identity.pci_id)
        .Add("minor", TextOf(gpu.identity.minor))
        .Add("numa_node", TextOf(gpu.sample.wiring.numa_node))
        .Add("driver_version", DriverVersionOf(node_, gpu.vendor))
        .Add("node", node_.name)
        .Add("simulated", node_.simulation.empty() ? "false" : "true");
  }

  void Gauge(std::string name, std::string_view help) {
    out_.Family(std::move(name), Type::kGauge, help);
  }
  void Family(std::string name, const MetricInfo& metric) {
    out_.Family(std::move(name), metric.kind == Kind::kCounter ? Type::kCounter : Type::kGauge,
                metric.meaning);
  }
  void Flag(const Labels& labels, bool set) { out_.Sample(labels, set ? 1 : 0); }
  void Value(const Labels& labels, const Reading& reading) {
    if (reading) out_.Sample(labels, *reading);
  }
  template <typename State>
  void States(const Labels& labels, State current) {
    for (const State state : kAll<State>) Flag(labels.With("state", Word(state)), state == current);
  }

  Exposition& out_;
  const Node& node_;
  std::vector<LabelledGpu> gpus_;
  std::vector<LabelledPartition> partitions_;
};

}  // namespace

void WriteNative(Exposition& out, const Node& node, const Vitals& vitals,
                 std::chrono::nanoseconds now) {
  NativeWriter writer(out, node);
  writer.WriteAgent(vitals);
  writer.WriteGpus(now);
  writer.WriteFaults();
  writer.WritePartitions();
  writer.WriteTilesAndEngines();
}

}  // namespace gpuward::agent
