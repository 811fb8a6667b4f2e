#include "cli/source/gpu_selection.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "cli/render/terminal.h"
#include "library/visibility.h"

namespace gpuward::cli {
namespace {

using By = Selector::By;

Selector ByUuid(const std::string& uuid) {
  return {.by = By::kUuid, .text = uuid, .value = Lower(uuid)};
}

/// Returns the devices that a prolog claimed for the batch job that this process belongs to, if
/// any.
std::vector<Selector> ClaimedByOwnJob(const Node& node) {
  const Owner job = OwnBatchJob();
  std::vector<Selector> claimed;
  for (const Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      if (claim.owner == job)
        claimed.push_back(
            ByUuid(claim.partition_uuid.empty() ? gpu.identity.uuid : claim.partition_uuid));
    }
  }
  return claimed;
}

Result<std::vector<Selector>> VisibleDevices(const Node& node) {
  if (std::vector<Selector> claimed = ClaimedByOwnJob(node); !claimed.empty()) return claimed;
  std::vector<library::DeviceVisibility> accesses = DeviceAccessesOf(node);
  const char* ambiguous_variable = library::ResolveVisibility(
      accesses, library::ProcessEnvironment::OfThisProcess(std::getenv("GPUWARD_SYSROOT")));
  if (*ambiguous_variable != '\0') {
    return Fail(fmt::format("cannot tell which GPUs {}={} means here", ambiguous_variable,
                            Quoted(GetEnvironmentVariable(ambiguous_variable).value_or(""))),
                "name them by UUID, in the variable or with --gpu");
  }
  const auto is_visible = [](const library::DeviceVisibility& s) {
    return s.visibility == GPUWARD_VISIBLE;
  };
  std::vector<Selector> visible;
  for (auto access = accesses.begin(); access != accesses.end(); ++access) {
    if (!std::all_of(access, access + 1 + access->partitions, is_visible)) continue;
    visible.push_back(ByUuid(std::string(access->uuid)));
    access += access->partitions;
  }
  if (visible.empty()) Warn("no GPU is visible to this process");
  return visible;
}

}  // namespace

Owner OwnBatchJob() {
  const auto slurm = GetEnvironmentVariable("SLURM_JOB_ID");
  return {slurm ? OwnerKind::kSlurm : OwnerKind::kTorque,
          slurm.value_or(GetEnvironmentVariable("PBS_JOBID").value_or(""))};
}

std::vector<library::DeviceVisibility> DeviceAccessesOf(const Node& node) {
  std::vector<library::DeviceVisibility> accesses;
  for (const Gpu& gpu : node.gpus) {
    library::DeviceVisibility access{
        .vendor = gpu.vendor,
        .uuid = gpu.identity.uuid,
        .name = gpu.identity.name,
        .vendor_position = gpu.ordinal.value_or(-1),
        .minor = TraitsOf(gpu.vendor).uses_nvml
                     ? gpu.identity.minor.value_or(-1)
                     : library::RenderMinorOf(AttributeOf(gpu, "render_node")),
        .tiles = static_cast<int>(gpu.sample.tiles.size()),
        .mig_without_instances = IsMigWithoutInstances(gpu)};
    accesses.emplace_back(access).partitions = static_cast<int>(gpu.sample.partitions.size());
    for (const Partition& partition : gpu.sample.partitions) {
      library::DeviceVisibility& part = accesses.emplace_back(access);
      part.uuid = partition.uuid;
      part.minor = partition.render_minor.value_or(access.minor);
      part.gpu_instance = partition.gpu_instance;
      part.compute_instance = partition.compute_instance;
    }
  }
  return accesses;
}

Result<std::vector<Selector>> ResolveSelectors(const std::vector<Selector>& selectors,
                                               const Node& node) {
  std::vector<Selector> resolved;
  for (const Selector& selector : selectors) {
    const auto selected =
        selector.by == By::kVisible ? TRY(VisibleDevices(node)) : std::vector{selector};
    resolved.insert(resolved.end(), selected.begin(), selected.end());
  }
  if (const auto matched = CheckEachMatches(resolved, node.gpus); !matched) {
    return Fail(matched.error().message, "`gpuward list` shows the GPUs");
  }
  std::vector<Selector> stable;
  for (const Selector& selector : resolved) {
    if (!selector.IsPositional()) stable.push_back(selector);
    for (const Gpu& gpu : node.gpus) {
      if (selector.IsPositional() && Matches(selector, gpu))
        stable.push_back(ByUuid(gpu.identity.uuid));
    }
  }
  return stable;
}

bool IsMigWithoutInstances(const Gpu& gpu) {
  return TraitsOf(gpu.vendor).partitioning == Partitioning::kMig && gpu.sample.partitions.empty() &&
         gpu.sample.readings.IsSet(Metric::kPartitioningEnabled);
}

Result<std::vector<Selector>> ParseGpuOption(const CommonOptions& common) {
  auto selectors = ParseSelectors(common.gpus.empty() ? "all" : Join(common.gpus, ","));
  if (selectors) return selectors;
  return BadInput("--gpu: " + selectors.error().message, std::string(kSelectorForms));
}

Result<GpuSelection> GpuSelection::Open(const CommonOptions& common, AgentKind kind) {
  std::vector<Selector> selectors = TRY(ParseGpuOption(common));
  return GpuSelection(TRY(LocalAgent::Open(common.flags, kind)), std::move(selectors));
}

Result<GpuSelection> GpuSelection::OpenForHistory(const CommonOptions& common, AgentKind kind) {
  GpuSelection selection = TRY(Open(common, kind));
  selection.for_history_ = true;
  return selection;
}

Result<Node> GpuSelection::Read() {
  Node node = TRY(agent_.Read());
  if (!std::exchange(resolved_, true)) {
    if (const auto& error = agent_.ConfigError()) Warn("warning: " + error->message);
    for (const std::string& warning : node.agent.warnings) Warn("warning: " + warning);
    for (const std::string& warning : agent_.IgnoredFlags(node)) Warn("warning: " + warning);
    std::vector<Selector> checked;
    std::vector<Selector> unchecked;
    for (const Selector& s : selectors_)
      (!for_history_ || s.IsPositional() || s.by == By::kVisible ? checked : unchecked)
          .push_back(s);
    selectors_ = TRY(ResolveSelectors(checked, node));
    selectors_.insert(selectors_.end(), unchecked.begin(), unchecked.end());
  } else if (node.agent.pid != agent_pid_) {
    Warn(node.source == SnapshotOrigin::kAgent ? "a new agent has taken over"
                                               : "the agent has ended; one was started on demand");
  }
  agent_pid_ = node.agent.pid;
  node.gpus = SelectGpus(std::move(node.gpus), selectors_);
  return node;
}

void GpuSelection::NarrowTo(const std::vector<std::string>& uuids) {
  selectors_.clear();
  for (const std::string& uuid : uuids) selectors_.push_back(ByUuid(uuid));
}

api::QueryParameters GpuSelection::WithGpus(api::QueryParameters more) const {
  // The list is empty if no GPU is visible. The agent matches `visible` with no GPU, and says so.
  if (selectors_.empty()) more.emplace_back("gpu", "visible");
  if (std::ranges::count(selectors_, By::kAll, &Selector::by) > 0) return more;
  for (const Selector& selector : selectors_) more.emplace_back("gpu", selector.text);
  return more;
}

Result<Node> ReadSelected(const CommonOptions& common) {
  return TRY(GpuSelection::Open(common)).Read();
}

}  // namespace gpuward::cli
