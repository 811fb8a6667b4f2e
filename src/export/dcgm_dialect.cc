#include "export/dcgm_dialect.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/formats/json_writer.h"
#include "export/owners.h"
#include "model/xid.h"

namespace gpuward::exporter {
namespace {

constexpr int kDecimals = 6;  // dcgm-exporter prints each fractional field with this many.

struct DcgmSeries {
  DcgmEntity entity;
  LabelSet labels;
};

/// Returns the field's value for use in a label, or an empty string if the value is missing.
std::string TextOf(const DcgmField& field, const DcgmEntity& entity) {
  if (field.text) return field.text(entity);
  std::string text;
  const std::optional<double> number = field.NumberOf(entity);
  if (number && field.dcgm.fractional) return fmt::format("{:.{}f}", *number, kDecimals);
  if (number) AppendNumber(text, *number);
  return text;
}

LabelSet LabelsOf(const DcgmEntity& entity, std::span<const DcgmCounter> counters) {
  const Identity& identity = entity.gpu->identity;
  const std::string number = std::to_string(*entity.gpu->ordinal);
  LabelSet labels;
  labels.Add("gpu", number).Add("UUID", identity.uuid);
  labels.Add("pci_bus_id", NvmlBusId(identity.pci_address));
  // The label looks like a device file's name, but its number is the ordinal, not the minor.
  labels.Add("device", "nvidia" + number);
  labels.Add("modelName", identity.name);
  if (entity.partition) {
    // The label has only the GPU instance's profile, so "1c.3g.40gb" becomes "3g.40gb".
    const std::string& profile = entity.partition->profile;
    const std::size_t slices = profile.find("c.");
    labels.Add("GPU_I_PROFILE", slices == std::string::npos ? profile : profile.substr(slices + 2));
    labels.Add("GPU_I_ID", std::to_string(entity.partition->gpu_instance));
  }
  // dcgm-exporter changed this label's spelling in 2026, and dashboards use both spellings.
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

LabelSet WithOwner(LabelSet labels, const Owner& owner) {
  if (owner.IsJob()) return labels.Add("hpc_job", owner.id);
  labels.Add("container", owner.container_name).Add("namespace", owner.pod_namespace);
  return labels.Add("pod", owner.pod_name);
}

std::vector<DcgmSeries> SeriesOf(const Node& node, std::span<const DcgmCounter> counters) {
  std::vector<DcgmSeries> all;
  const auto add = [&](const DcgmEntity& entity) {
    const LabelSet labels = LabelsOf(entity, counters);
    const std::vector<Owner> owners = JobsAndPodsOn(entity);
    if (owners.empty()) all.push_back({entity, labels});
    for (const Owner& owner : owners) all.push_back({entity, WithOwner(labels, owner)});
  };
  for (const Gpu& gpu : node.gpus) {
    if (!TraitsOf(gpu.vendor).uses_nvml || !gpu.ordinal || !IsUp(gpu)) continue;
    if (gpu.sample.partitions.empty()) add({{&gpu}, node});
    for (const Partition& partition : gpu.sample.partitions) {
      if (!SharesInstanceWithEarlier(gpu, partition)) add({{&gpu, &partition}, node});
    }
  }
  return all;
}

MetricType TypeOf(DcgmType type) {
  if (type == DcgmType::kGauge) return MetricType::kGauge;
  // A histogram or a summary that consists of one plain number would be invalid.
  return type == DcgmType::kCounter ? MetricType::kCounter : MetricType::kUntyped;
}

}  // namespace

void WriteDcgm(MetricSink& out, const Node& node, std::span<const DcgmCounter> counters) {
  if (counters.empty()) return;
  const std::vector<DcgmSeries> all = SeriesOf(node, counters);
  for (const DcgmCounter& counter : counters) {
    if (counter.type == DcgmType::kLabel) continue;
    const DcgmField& field = *counter.field;
    out.StartFamily({counter.name, TypeOf(counter.type),
                     counter.help.empty() ? field.meaning : counter.help,
                     field.dcgm.fractional ? std::optional(kDecimals) : std::nullopt});
    for (const auto& [entity, labels] : all) {
      const std::optional<double> value = field.NumberOf(entity);
      if (!value) continue;
      if (field.metric == &InfoOf(Metric::kLastXid)) {
        const auto code = static_cast<int>(std::min(*entity[Metric::kLastXid], 1e9));
        out.AddSample(
            labels.With("err_code", TextOf(field, entity)).Add("err_msg", InfoOfXid(code).meaning),
            *value);
      } else {
        out.AddSample(labels, *value);
      }
    }
  }
}

}  // namespace gpuward::exporter
