#include "export/xpum_dialect.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "export/dialect_parts.h"
#include "export/owners.h"
#include "model/catalogue/catalogue.h"
#include "model/topology.h"

namespace gpuward::exporter {
namespace {

std::string DeviceFile(const Gpu& gpu) {
  return fmt::format("card{}", gpu.identity.minor.value_or(0));
}

/// XPU Manager lists a video engine twice, because the engine both decodes and encodes.
std::vector<std::string_view> TypesOf(EngineKind kind) {
  if (kind == EngineKind::kVideo) return {"decoder", "encoder"};
  if (kind == EngineKind::kVideoEnhance) return {"media_enhancement"};
  return kind == EngineKind::kOther ? std::vector<std::string_view>() : std::vector{EnumName(kind)};
}

/// Returns how XPU Manager combines the tiles' values into the GPU's value. The result is empty for
/// a metric that XPU Manager exports only for each tile.
std::string_view AggregationOf(const MetricInfo& metric) {
  if (metric.id == Metric::kUtilization || metric.id == Metric::kDramActive) return "avg";
  return metric.kind == MetricKind::kCounter && UnitOf(metric).empty() ? "sum" : "";
}

class XpumWriter {
 public:
  XpumWriter(MetricSink& out, const Node& node) : out_(out) {
    for (const Gpu& gpu : node.gpus) {
      if (gpu.vendor != Vendor::kIntel || !gpu.ordinal || !IsUp(gpu)) continue;
      std::string_view device = gpu.identity.pci_id;
      device.remove_prefix(
          std::min(device.find_first_not_of('0', device.find(':') + 1), device.size()));
      LabelSet labels;
      labels.Add("uuid", gpu.identity.uuid).Add("dev_name", gpu.identity.name);
      labels.Add("pci_dev", fmt::format("0x{}", device)).Add("vendor", "Intel(R) Corporation");
      labels.Add("pci_bdf", gpu.identity.pci_address)
          .Add("dev_file", DeviceFile(gpu))
          .Add("node", node.name);
      MarkIfSimulated(labels, node);
      gpus_.push_back({gpu, labels});
      AddPods(gpu, labels);
    }
  }

  void WriteCatalogue() {
    std::vector<CatalogueFamily> families =
        FamiliesNamedBy([](const MetricInfo& metric) { return metric.xpum.name; });
    // gpuward takes one sample in each round, so that sample is also the round's maximum.
    families.push_back({"xpum_max_temperature_celsius",
                        {&InfoOf(Metric::kTemperature), &InfoOf(Metric::kMemoryTemperature)}});
    for (const CatalogueFamily& family : families) {
      out_.StartFamily({std::string(family.name), family.Type(), family.Help()});
      for (const MetricInfo* metric : family.members) {
        const XpumName& xpum = metric->xpum;
        WriteReadings(xpum, AggregationOf(*metric), [&](const Readings& readings) {
          const Reading& reading = readings[metric->id];
          return reading && xpum.scale != 1 ? std::round(*reading * xpum.scale) : reading;
        });
      }
    }
    out_.StartFamily(
        {"xpum_memory_ratio", MetricType::kGauge, "Share of the memory that is allocated."});
    WriteReadings({}, "avg", MemoryRatio);
  }

  void WriteEngines() {
    out_.StartFamily({"xpum_per_engine_ratio", MetricType::kGauge,
                      "Share of time in which an engine had work."});
    for (const auto& [gpu, labels] : by_pod_) {
      for (const Engine& engine : gpu.sample.engines) {
        for (const std::string_view type :
             engine.instance ? TypesOf(engine.kind) : std::vector<std::string_view>()) {
          LabelSet own =
              engine.tile ? labels.With("sub_dev", std::to_string(*engine.tile)) : labels;
          AddDirectSample(own.Add("type", type).Add("engine_id", std::to_string(*engine.instance)),
                          engine.utilization_ratio);
        }
      }
    }
  }

  void WriteFabric() {
    out_.StartFamily({"xpum_fabric_tx_bytes_total", MetricType::kCounter,
                      "What a tile has sent to another over Xe Link."});
    ForEachTilePair([&](const LabelSet& labels, const TilePair& pair) {
      const std::optional<double> sent = pair.Sum(&Link::sent_bytes);
      if (!sent) return;
      AddDirectSample(labels.With("sub_dev", std::to_string(pair.tile))
                          .Add("dst_dev_file", DeviceFile(pair.peer))
                          .Add("dst_pci_bdf", pair.peer.identity.pci_address)
                          .Add("dst_sub_dev", std::to_string(pair.peer_tile)),
                      *sent);
    });
    out_.StartFamily({"xpum_xelink_throughput", MetricType::kGauge,
                      "What a tile sends to another over Xe Link, in kB/s."});
    ForEachTilePair([&](const LabelSet& labels, const TilePair& pair) {
      if (const auto rate = pair.Sum(&Link::tx_bytes_per_second))
        AddDirectSample(pair.WithTileLabels(labels), *rate / 1000);
    });
    out_.StartFamily(
        {"xpum_topology_link", MetricType::kGauge,
         "How two tiles are joined: 0 itself, 1 Xe Link, 2 Xe Link by way of another tile, "
         "3 across NUMA nodes, 4 PCIe, 5 in one GPU."});
    ForEachTilePair([&](const LabelSet& labels, const TilePair& pair) {
      const GpuTopology& topology = pair.gpu.sample.topology;
      AddDirectSample(
          pair.WithTileLabels(labels)
              .Add("local_cpu_affinity", topology.cpus)
              .Add("local_numa_index", std::to_string(topology.numa_node.value_or(0)))
              .Add("local_on_subdevice", pair.gpu.sample.tiles.empty() ? "false" : "true")
              .Add("lane_count", fmt::format("{}", pair.Sum(&Link::lanes).value_or(0))),
          pair.ConnectionCode());
    });
    WritePortStatus();
  }

 private:
  struct LabelledGpu {
    const Gpu& gpu;
    LabelSet labels;
  };

  /// Two tiles, which may be on the same GPU or on different GPUs.
  struct TilePair {
    /// Adds up a value over the links between the two tiles. It returns nothing if there is no such
    /// link, or if a link lacks the value.
    template <typename Member>
    std::optional<double> Sum(Member member) const {
      std::optional<double> sum;
      for (const Link& link : gpu.sample.topology.links) {
        if (link.tile != tile || link.remote_tile != peer_tile ||
            link.remote_pci_address != peer.identity.pci_address)
          continue;
        const std::optional<double> value = link.*member;
        if (!value) return std::nullopt;
        sum = sum.value_or(0) + *value;
      }
      return sum;
    }

    LabelSet WithTileLabels(const LabelSet& labels) const {
      return labels.With("local_device_id", std::to_string(*gpu.ordinal))
          .Add("local_subdevice_id", std::to_string(tile))
          .Add("remote_device_id", std::to_string(*peer.ordinal))
          .Add("remote_subdevice_id", std::to_string(peer_tile));
    }

    double ConnectionCode() const {
      if (&gpu == &peer) return tile == peer_tile ? 0 : 5;
      if (Sum(&Link::lanes)) return 1;
      if (ConnectionBetween(gpu, peer).links > 0) return 2;
      return gpu.sample.topology.numa_node == peer.sample.topology.numa_node ? 4 : 3;
    }

    const Gpu& gpu;
    int tile;
    const Gpu& peer;
    int peer_tile;
  };

  void AddPods(const Gpu& gpu, const LabelSet& labels) {
    std::vector<Owner> pods = JobsAndPodsOn({&gpu});
    std::erase_if(pods, [](const Owner& owner) { return owner.IsJob(); });
    if (pods.empty()) by_pod_.push_back({gpu, labels});
    for (const Owner& pod : pods) {
      by_pod_.push_back({gpu, labels.With("kube_pod", pod.pod_name)
                                  .Add("kube_namespace", pod.pod_namespace)
                                  .Add("kube_container", pod.container_name)});
    }
  }

  void WriteReadings(const XpumName& name, std::string_view aggregation,
                     const std::function<Reading(const Readings&)>& read) {
    const auto write = [&](LabelSet labels, const Reading& reading, std::string_view source) {
      AddIfKnown(labels, "location", name.location);
      AddIfKnown(labels, "type", name.type);
      if (reading) out_.AddSample(labels.Add("src", source), *reading);
      return reading.has_value();
    };
    for (const auto& [gpu, labels] : by_pod_) {
      bool by_tile = false;
      for (int number = 0; const Tile& tile : gpu.sample.tiles) {
        by_tile = write(labels.With("sub_dev", std::to_string(number++)), read(tile.readings),
                        "direct") ||
                  by_tile;
      }
      if (!by_tile || !aggregation.empty())
        write(labels, read(gpu.sample.readings), by_tile ? aggregation : "direct");
    }
  }

  void WritePortStatus() {
    struct Status {
      Metric metric;
      double code;
      std::string_view description;
    };
    constexpr auto kWorstFirst =
        std::to_array<Status>({{Metric::kFailedLinks, 2, "A port has failed."},
                               {Metric::kDisabledLinks, 3, "A port is switched off."},
                               {Metric::kDegradedLinks, 1, "A port is degraded."},
                               {Metric::kActiveLinks, 0, "Every port is healthy."}});
    out_.StartFamily({"xpum_xelink_port_status", MetricType::kGauge,
                      "Xe Link's ports: 0 healthy, 1 degraded, 2 failed, 3 disabled."});
    for (const auto& [gpu, labels] : gpus_) {
      const Readings& readings = gpu.sample.readings;
      const auto* status = std::ranges::find_if(
          kWorstFirst, [&](const Status& s) { return readings.IsSet(s.metric); });
      if (status == kWorstFirst.end()) continue;
      AddDirectSample(labels.With("device_id", std::to_string(*gpu.ordinal))
                          .Add("description", status->description),
                      status->code);
    }
  }

  /// Visits each pair of tiles whose first tile is on a GPU that has Xe Link.
  void ForEachTilePair(const std::function<void(const LabelSet&, const TilePair&)>& visit) const {
    for (const auto& [gpu, labels] : gpus_) {
      if (!gpu.sample.readings[Metric::kActiveLinks]) continue;
      for (const LabelledGpu& peer : gpus_) {
        for (int pair = 0; pair < TileCount(gpu) * TileCount(peer.gpu); ++pair) {
          visit(labels, {gpu, pair / TileCount(peer.gpu), peer.gpu, pair % TileCount(peer.gpu)});
        }
      }
    }
  }

  void AddDirectSample(const LabelSet& labels, double value) {
    out_.AddSample(labels.With("src", "direct"), value);
  }

  MetricSink& out_;
  std::vector<LabelledGpu> gpus_;
  // This lists each GPU once for each of its pods, or once if the GPU has no pod.
  std::vector<LabelledGpu> by_pod_;
};

}  // namespace

void WriteXpum(MetricSink& out, const Node& node) {
  XpumWriter writer(out, node);
  writer.WriteCatalogue();
  writer.WriteEngines();
  writer.WriteFabric();
}

}  // namespace gpuward::exporter
