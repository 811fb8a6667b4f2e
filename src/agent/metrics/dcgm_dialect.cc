#include "agent/metrics/dcgm_dialect.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "agent/metrics/owners.h"
#include "base/formats/json_writer.h"
#include "model/xid.h"

namespace gpuward::agent {
namespace {

struct Series {
  DcgmEntity entity;
  Labels labels;
};

/// Empty if the value is missing.
std::string TextOf(const DcgmField& field, const DcgmEntity& entity) {
  if (field.text) return field.text(entity);
  std::string text;
  const std::optional<double> number = field.NumberOf(entity);
  if (number && field.dcgm.fractional) return fmt::format("{:.6f}", *number);
  if (number) AppendNumber(text, *number);
  return text;
}

Labels LabelsOf(const DcgmEntity& entity, std::span<const DcgmCounter> counters) {
  const Identity& identity = entity.gpu->identity;
  const std::string number = std::to_string(*entity.gpu->ordinal);
  Labels labels;
  labels.Add("gpu", number).Add("UUID", identity.uuid);
  labels.Add("pci_bus_id", NvmlBusId(identity.pci_address));
  labels.Add("device", "nvidia" + number);  // Not the minor, though it looks like the device file.
  labels.Add("modelName", identity.name);
  if (entity.partition) {
    // The GPU instance's profile: "3g.40gb" of "1c.3g.40gb".
    const std::string& profile = entity.partition->profile;
    const std::size_t slices = profile.find("c.");
    labels.Add("GPU_I_PROFILE", slices == std::string::npos ? profile : profile.substr(slices + 2));
    labels.Add("GPU_I_ID", std::to_string(entity.partition->gpu_instance));
  }
  // dcgm-exporter changed the spelling in 2026, and dashboards use either.
  labels.Add("Hostname", entity.node.name).Add("hostname", entity.node.name);

  std::map<std::string_view, std::string> sorted;
  for (const DcgmCounter& counter : counters) {
    if (counter.type == DcgmType::kLabel) sorted[counter.name] = TextOf(*counter.field, entity);
  }
  for (const auto& [name, value] : sorted) {
    if (!value.empty()) labels.Add(name, value);
  }
  if (!entity.node.simulation.empty()) labels.Add("simulated", "true");
  return labels;
}

Labels Owned(Labels labels, const Owner& owner) {
  if (owner.IsJob()) return labels.Add("hpc_job", owner.id);
  labels.Add("container", owner.container_name).Add("namespace", owner.pod_namespace);
  return labels.Add("pod", owner.pod_name);
}

std::vector<Series> SeriesOf(const Node& node, std::span<const DcgmCounter> counters) {
  std::vector<Series> all;
  const auto add = [&](const DcgmEntity& entity) {
    const Labels labels = LabelsOf(entity, counters);
    const std::vector<Owner> owners = JobsAndPodsOn(*entity.gpu, entity.partition);
    if (owners.empty()) all.push_back({entity, labels});
    for (const Owner& owner : owners) all.push_back({entity, Owned(labels, owner)});
  };
  for (const Gpu& gpu : node.gpus) {
    if (gpu.vendor != Vendor::kNvidia || !gpu.ordinal || !IsUp(gpu)) continue;
    if (gpu.sample.partitions.empty()) add({{&gpu}, node});
    for (const Partition& partition : gpu.sample.partitions) {
      if (!SharesInstance(gpu, partition)) add({{&gpu, &partition}, node});
    }
  }
  return all;
}

Exposition::Type TypeOf(DcgmType type) {
  if (type == DcgmType::kGauge) return Exposition::Type::kGauge;
  // A "histogram" or "summary" that is one plain number would be invalid.
  return type == DcgmType::kCounter ? Exposition::Type::kCounter : Exposition::Type::kUntyped;
}

}  // namespace

void WriteDcgm(Exposition& out, const Node& node, std::span<const DcgmCounter> counters) {
  if (counters.empty()) return;
  const std::vector<Series> all = SeriesOf(node, counters);
  for (const DcgmCounter& counter : counters) {
    if (counter.type == DcgmType::kLabel) continue;
    const DcgmField& field = *counter.field;
    out.Family(counter.name, TypeOf(counter.type),
               counter.help.empty() ? field.meaning : counter.help);
    for (const auto& [entity, labels] : all) {
      const std::string value = TextOf(field, entity);
      if (value.empty()) continue;
      if (field.metric == &InfoOf(Metric::kLastXid)) {
        const auto code = static_cast<int>(std::min(*entity[Metric::kLastXid], 1e9));
        out.Sample(labels.With("err_code", value).Add("err_msg", InfoOfXid(code).meaning), value);
      } else {
        out.Sample(labels, value);
      }
    }
  }
}

}  // namespace gpuward::agent
