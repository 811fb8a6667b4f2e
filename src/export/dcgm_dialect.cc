#include "export/dcgm_dialect.h"

#include <map>

#include "export/dcgm_exporter_fields.h"
#include "export/dcgm_xid_messages.h"
#include "export/owners.h"

namespace gpuward::exporter {
namespace {

constexpr int kDecimals = 6;  // dcgm-exporter prints each fractional field with this many.

struct DcgmSeries {
  DcgmEntity entity;
  LabelSet labels;
  bool is_up;
};

/// Adds the labels that every series ends with: the node's name and the fields of type `label`.
LabelSet& AddCommonLabels(LabelSet& labels, const DcgmEntity& entity,
                          std::span<const DcgmCounter> counters) {
  // dcgm-exporter changed this label's spelling in 2026, and dashboards use both spellings.
  labels.Add("Hostname", entity.node.name).Add("hostname", entity.node.name);
  std::map<std::string_view, std::string> sorted;
  for (const DcgmCounter& counter : counters) {
    if (counter.type == DcgmType::kLabel)
      sorted[counter.name] = counter.field->TextOf(entity, kDecimals);
  }
  for (const auto& [name, value] : sorted) {
    if (!value.empty()) labels.Add(name, value);
  }
  if (!entity.node.simulation.empty()) labels.Add("simulated", "true");
  return labels;
}

LabelSet LabelsOf(const DcgmEntity& entity, std::span<const DcgmCounter> counters) {
  const Identity& identity = entity.gpu->identity;
  // A GPU that has disappeared has no number.
  const std::string number = entity.gpu->ordinal ? std::to_string(*entity.gpu->ordinal) : "";
  LabelSet labels;
  if (entity.port) labels.Add("nvlink", std::to_string(*entity.port));
  labels.Add("gpu", number).Add(entity.port ? "gpu_uuid" : "UUID", identity.uuid);
  labels.Add("pci_bus_id", NvmlBusId(identity.pci_address));
  // The label looks like a device file's name, but its number is the ordinal, not the minor.
  labels.Add("device", number.empty() ? "" : "nvidia" + number);
  labels.Add(entity.port ? "model_name" : "modelName", identity.name);
  if (entity.partition) {
    // The label has only the GPU instance's profile, so "1c.3g.40gb" becomes "3g.40gb".
    const std::string& profile = entity.partition->profile;
    const std::size_t slices = profile.find("c.");
    labels.Add("GPU_I_PROFILE", slices == std::string::npos ? profile : profile.substr(slices + 2));
    labels.Add("GPU_I_ID", std::to_string(entity.partition->gpu_instance));
  }
  return AddCommonLabels(labels, entity, counters);
}

LabelSet WithOwner(LabelSet labels, const Owner& owner) {
  if (owner.IsJob()) return labels.Add("hpc_job", owner.id);
  labels.Add("container", owner.container_name).Add("namespace", owner.pod_namespace);
  return labels.Add("pod", owner.pod_name);
}

/// Which entities have series of a field.
enum class Entities { kInstancesOrGpus, kGpus, kPorts };

Entities EntitiesOf(const DcgmField& field) {
  if (field.level == DcgmLevel::kPort) return Entities::kPorts;
  return IsCountedPerInstance(field) ? Entities::kInstancesOrGpus : Entities::kGpus;
}

std::vector<DcgmEntity> EntitiesOn(const Node& node, const Gpu& gpu, Entities kind) {
  std::vector<DcgmEntity> entities;
  if (kind == Entities::kPorts) {
    if (!gpu.sample.nvidia) return entities;
    for (const int port : gpu.sample.nvidia->ports) entities.push_back({{&gpu}, node, port});
    return entities;
  }
  if (kind == Entities::kGpus || gpu.sample.partitions.empty()) return {{{&gpu}, node}};
  for (const Partition& partition : gpu.sample.partitions) {
    if (!SharesInstanceWithEarlier(gpu, partition)) entities.push_back({{&gpu, &partition}, node});
  }
  return entities;
}

std::vector<DcgmSeries> SeriesOf(const Node& node, std::span<const DcgmCounter> counters,
                                 Entities kind) {
  std::vector<DcgmSeries> all;
  for (const Gpu& gpu : node.gpus) {
    if (!TraitsOf(gpu.vendor).uses_nvml) continue;
    const bool is_up = gpu.ordinal && IsUp(gpu);
    for (const DcgmEntity& entity : EntitiesOn(node, gpu, kind)) {
      const LabelSet labels = LabelsOf(entity, counters);
      const std::vector<Owner> owners = entity.port ? std::vector<Owner>() : JobsAndPodsOn(entity);
      if (owners.empty()) all.push_back({entity, labels, is_up});
      for (const Owner& owner : owners) all.push_back({entity, WithOwner(labels, owner), is_up});
    }
  }
  return all;
}

// A GPU that cannot be read keeps only the series that tell of its fault.
void AddSample(MetricSink& out, const DcgmField& field, const DcgmSeries& series) {
  const bool is_xid = field.metric == &InfoOf(Metric::kLastXid);
  if (!series.is_up && !is_xid) return;
  const std::optional<double> value = field.NumberOf(series.entity);
  if (!value) return;
  if (!is_xid) {
    out.AddSample(series.labels, *value);
    return;
  }
  const auto code = static_cast<int>(*value);
  out.AddSample(
      series.labels.With("err_code", std::to_string(code)).Add("err_msg", DcgmXidMessage(code)),
      *value);
}

MetricType TypeOf(DcgmType type) {
  if (type == DcgmType::kGauge) return MetricType::kGauge;
  // A histogram or a summary that consists of one plain number would be invalid.
  return type == DcgmType::kCounter ? MetricType::kCounter : MetricType::kUntyped;
}

}  // namespace

void WriteDcgm(MetricSink& out, const Node& node, std::span<const DcgmCounter> counters,
               const DcgmEventWindow* window) {
  std::map<Entities, std::vector<DcgmSeries>> series_by_kind;
  for (const DcgmCounter& counter : counters) {
    if (counter.type == DcgmType::kLabel) continue;
    const DcgmField& field = *counter.field;
    out.StartFamily({counter.name, TypeOf(counter.type),
                     counter.help.empty() ? field.meaning : counter.help,
                     field.dcgm.fractional ? std::optional(kDecimals) : std::nullopt});
    const auto [all, is_new] = series_by_kind.try_emplace(EntitiesOf(field));
    if (is_new) all->second = SeriesOf(node, counters, all->first);
    for (const DcgmSeries& series : all->second) {
      if (field.level == DcgmLevel::kExporter) {
        AddExporterSamples(out, field, series.entity, series.labels, window);
      } else {
        AddSample(out, field, series);
      }
    }
  }
}

}  // namespace gpuward::exporter
