#include "api/map_document.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "api/text_array.h"
#include "base/time/clock.h"
#include "control/node_text.h"
#include "model/holder_text.h"
#include "model/holders.h"
#include "usage/interval_builder.h"

namespace gpuward::api {
namespace {

// The GPUs of one holder are listed together if their idle times differ by less than this.
constexpr double kSimilarIdleSeconds = 60;

/// Some GPUs of one node that the same holders have left idle for about as long.
struct IdleGroup {
  const GpuSummary* shortest;  ///< The GPU that has been idle for the shortest time.
  std::vector<std::size_t> positions;
};

/// If the node gives no idle time, as an older agent does not, its last reading decides.
bool IsHeldButIdle(const GpuSummary& gpu) {
  if (gpu.allocation != Allocation::kShared && gpu.allocation != Allocation::kExclusive)
    return false;
  if (gpu.idle_seconds) return *gpu.idle_seconds > 0 || gpu.idle_is_lower_bound;
  return gpu[Metric::kUtilization].value_or(1) < kIdleUtilizationThreshold;
}

bool AreIdleAlike(const GpuSummary& a, const GpuSummary& b) {
  return a.holders == b.holders && a.idle_seconds.has_value() == b.idle_seconds.has_value() &&
         std::abs(a.idle_seconds.value_or(0) - b.idle_seconds.value_or(0)) < kSimilarIdleSeconds;
}

std::vector<IdleGroup> GroupIdleGpus(std::span<const GpuSummary> gpus) {
  std::vector<IdleGroup> groups;
  for (std::size_t position = 0; position < gpus.size(); ++position) {
    const GpuSummary& gpu = gpus[position];
    if (!IsHeldButIdle(gpu)) continue;
    auto group = std::ranges::find_if(
        groups, [&](const IdleGroup& each) { return AreIdleAlike(*each.shortest, gpu); });
    if (group == groups.end()) group = groups.insert(group, {&gpu, {}});
    if (gpu.idle_seconds < group->shortest->idle_seconds) group->shortest = &gpu;
    group->positions.push_back(position);
  }
  return groups;
}

/// Returns the ID under which the holder is listed as a job, or an empty string if it is no job.
std::string JobIdOf(const GpuHolder& holder) {
  if (!holder.pod_namespace.empty()) return holder.pod_namespace + "/" + holder.id;
  return holder.kind && Owner{*holder.kind, holder.id}.IsJob() ? holder.id : "";
}

void WriteIdleGpus(JsonWriter& json, std::span<const GpuSummary> gpus, bool with_user_names) {
  const std::vector<IdleGroup> groups = GroupIdleGpus(gpus);
  if (groups.empty()) return;
  json.Key("idle").Objects(groups, [&](const IdleGroup& group) {
    const GpuSummary& gpu = *group.shortest;
    json.Key("positions").Array(group.positions, [&](std::size_t each) { json.Value(each); });
    json.Field("seconds", gpu.idle_seconds.transform([](double s) { return std::floor(s); }));
    json.Field("is_lower_bound", gpu.idle_is_lower_bound);
    json.Key("holders").Objects(with_user_names ? gpu.holders : WithoutUserNames(gpu.holders),
                                [&](const GpuHolder& holder) {
                                  json.Field("name", ShowHolderWithUser(holder));
                                  json.Key("job").TextOrNull(JobIdOf(holder));
                                });
  });
}

void WriteState(JsonWriter& json, const NodeView& node) {
  json.Field("state", EnumName(node.state));
  json.Key("reason").TextOrNull(node.reason);
  if (IsDrained(DrainOf(node))) json.Field("drained", true);
  if (node.state != NodeState::kUp) json.Field("state_text", StateText(node));
  if (!node.IsConnected()) json.Field("node_action", ReconnectAdviceFor(node));
  if (!node.IsConnected() && node.since) json.Field("since", FormatTime(*node.since));
  if (const std::vector<std::string> notes = NotesOn(node); !notes.empty())
    WriteTexts(json.Key("notes"), notes);
}

void WriteModels(JsonWriter& json, const NodeView& node, std::span<const GpuSummary> gpus) {
  json.Key("model").TextOrNull(node.model);
  if (gpus.empty()) return;
  const auto is_like_first = [&](const GpuSummary& gpu) {
    return gpu.vendor == gpus.front().vendor && gpu.identity.name == node.model;
  };
  if (std::ranges::all_of(gpus, is_like_first)) {
    json.Field("vendor", EnumName(gpus.front().vendor));
    return;
  }
  json.Key("models").Array(gpus,
                           [&](const GpuSummary& gpu) { json.TextOrNull(gpu.identity.name); });
  json.Key("vendors").Array(gpus, [&](const GpuSummary& gpu) { json.Value(EnumName(gpu.vendor)); });
}

/// Writes what only a connected node with some fault has.
void WriteFaults(JsonWriter& json, const NodeView& node, const NodeSummary& report) {
  const std::vector<GpuSummary>& gpus = report.gpus;
  if (const HealthReason* worst = WorstFinding(node.summary.findings)) {
    json.Field("node_health", EnumName(worst->severity));
    json.Field("node_trouble", worst->message);
    json.Field("node_action", worst->action);
  }
  if (node.gpus > std::ssize(gpus)) {
    json.Key("unreported").Object([&] {
      json.Field("trouble", kNeverReportedMessage);
      json.Field("action", kNeverReportedAction);
    });
  }
  if (std::ranges::any_of(gpus, [](const GpuSummary& gpu) { return !gpu.action.empty(); }))
    json.Key("action").Array(gpus, [&](const GpuSummary& gpu) { json.TextOrNull(gpu.action); });
  if (std::ranges::all_of(report.repairs, &Repair::HasEnded)) return;
  json.Key("repair").Array(gpus, [&](const GpuSummary& gpu) {
    const auto repair = std::ranges::find_if(report.repairs, [&](const Repair& each) {
      return each.uuid == gpu.identity.uuid && !each.HasEnded();
    });
    repair == report.repairs.end() ? json.Null() : json.Value(EnumName(repair->step));
  });
}

void WriteColumns(JsonWriter& json, const NodeView& node, std::span<const GpuSummary> gpus) {
  const auto column = [&](std::string_view key, auto write) {
    json.Key(key).Array(
        gpus, [&](const GpuSummary& gpu) { node.IsConnected() ? write(gpu) : json.Null(); });
  };
  const auto ratio = [&](std::optional<double> part, std::optional<double> whole) {
    part&& whole ? json.Value(std::round(*part / *whole * 100) / 100) : json.Null();
  };
  json.Key("index").Array(gpus, [&](const GpuSummary& gpu) { json.Value(gpu.index); });
  column("health", [&](const GpuSummary& gpu) { json.Value(EnumName(gpu.health)); });
  column("trouble", [&](const GpuSummary& gpu) { json.TextOrNull(gpu.reason); });
  column("allocation", [&](const GpuSummary& gpu) { json.Value(EnumName(gpu.allocation)); });
  column("utilization_ratio", [&](const GpuSummary& gpu) { ratio(gpu[Metric::kUtilization], 1); });
  column("memory_used_ratio", [&](const GpuSummary& gpu) {
    ratio(gpu[Metric::kMemoryUsed], gpu[Metric::kMemoryTotal]);
  });
}

}  // namespace

void WriteMapNode(JsonWriter& json, const NodeView& node, const NodeSummary& report,
                  bool with_user_names) {
  json.Object([&] {
    json.Field("node", node.name);
    json.Field("simulated", node.summary.simulated);
    WriteState(json, node);
    WriteModels(json, node, report.gpus);
    json.Field("expected_gpus", node.gpus);
    json.Field("missing_gpus", node.missing);
    json.Field("worst_health", node.health.transform(EnumName<Health>));
    WriteColumns(json, node, report.gpus);
    if (!node.IsConnected()) return;
    WriteFaults(json, node, report);
    WriteIdleGpus(json, report.gpus, with_user_names);
  });
}

}  // namespace gpuward::api
