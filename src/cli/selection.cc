#include "cli/selection.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/process.h"
#include "base/text.h"
#include "cli/terminal.h"

namespace gpuward::cli {
namespace {

using By = Selector::By;

Selector ByUuid(const std::string& uuid) {
  return {.by = By::kUuid, .text = uuid, .value = Lower(uuid)};
}

/// Whether CUDA counts these GPUs as NVML does. It puts the fastest first unless told otherwise,
/// and skips those that a scheduler has fenced off.
bool CudaOrdinalsAreIndices(const Node& node) {
  const bool alike = std::ranges::all_of(node.gpus, [&](const Gpu& gpu) {
    return gpu.vendor != Vendor::kNvidia || gpu.identity.name == node.gpus.front().identity.name;
  });
  const bool fenced = Environment("SLURM_JOB_ID") || Environment("PBS_JOBID") ||
                      Environment("NVIDIA_VISIBLE_DEVICES").value_or("all") != "all";
  return !fenced && (alike || Environment("CUDA_DEVICE_ORDER") == "PCI_BUS_ID");
}

/// Empty unless this is a batch job whose prolog has claimed its GPUs.
std::vector<Selector> ClaimedByOwnJob(const Node& node) {
  const auto slurm = Environment("SLURM_JOB_ID");
  const Owner job{slurm ? OwnerKind::kSlurm : OwnerKind::kTorque,
                  slurm.value_or(Environment("PBS_JOBID").value_or(""))};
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

Result<std::vector<Selector>> Visible(const Node& node) {
  if (std::vector<Selector> claimed = ClaimedByOwnJob(node); !claimed.empty()) return claimed;
  for (const char* other : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    const Vendor vendor = other[0] == 'Z' ? Vendor::kIntel : Vendor::kAmd;
    if (std::getenv(other) == nullptr || std::ranges::count(node.gpus, vendor, &Gpu::vendor) == 0)
      continue;
    return Fail(fmt::format("cannot tell which GPUs {} means here", other), "name them with --gpu");
  }
  const char* cuda = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string variable = cuda ? "CUDA_VISIBLE_DEVICES" : "NVIDIA_VISIBLE_DEVICES";
  const std::string value = cuda ? cuda : Environment(variable).value_or("all");
  if (value.empty() || value == "-1" || value == "none" || value == "void") {
    Warn(fmt::format("{}={} hides every GPU", variable, Quoted(value)));
    return {};
  }
  auto selectors = ParseSelectors(value);
  if (!selectors) return Refuse(variable + ": " + selectors.error());
  // A container's own agent numbers its GPUs from 0, while the variable has the host's numbers.
  if (std::ranges::any_of(*selectors, &Selector::IsPositional) &&
      !(cuda && CudaOrdinalsAreIndices(node))) {
    return Fail(fmt::format("cannot tell which GPUs {}={} means here", variable, Quoted(value)),
                "name them by UUID, in the variable or with --gpu");
  }
  for (Selector& selector : *selectors) {
    if (selector.IsPositional()) selector.vendor = Vendor::kNvidia;
  }
  return *selectors;
}

}  // namespace

Result<std::vector<Selector>> Resolve(const std::vector<Selector>& selectors, const Node& node) {
  std::vector<Selector> resolved;
  for (const Selector& selector : selectors) {
    const auto meant = selector.by == By::kVisible ? TRY(Visible(node)) : std::vector{selector};
    resolved.insert(resolved.end(), meant.begin(), meant.end());
  }
  if (const auto matched = CheckEachMatches(resolved, node.gpus); !matched) {
    return Fail(matched.error(), "`gpuward list` shows the GPUs");
  }
  std::vector<Selector> fixed;
  for (const Selector& selector : resolved) {
    if (!selector.IsPositional()) fixed.push_back(selector);
    for (const Gpu& gpu : node.gpus) {
      if (selector.IsPositional() && Matches(selector, gpu))
        fixed.push_back(ByUuid(gpu.identity.uuid));
    }
  }
  return fixed;
}

Result<Selection> Selection::Open(const Invocation& invocation, Need need) {
  const auto selectors =
      ParseSelectors(invocation.gpus.empty() ? "all" : Join(invocation.gpus, ","));
  if (!selectors) return Refuse("--gpu: " + selectors.error(), std::string(kSelectorForms));
  return Selection(TRY(NodeSource::Open(invocation.flags, need)), *selectors);
}

Result<Node> Selection::Read() {
  Node node = TRY(source_.Read());
  if (!std::exchange(fixed_, true)) {
    if (const auto& error = source_.ConfigError()) Warn("warning: " + error->message);
    for (const std::string& warning : node.agent.warnings) Warn("warning: " + warning);
    for (const std::string& warning : source_.Overruled(node)) Warn("warning: " + warning);
    selectors_ = TRY(Resolve(selectors_, node));
  } else if (node.agent.pid != agent_) {
    Warn(node.source == Source::kAgent ? "a new agent has taken over"
                                       : "the agent has ended; one was started on demand");
  }
  agent_ = node.agent.pid;
  node.gpus = Narrow(std::move(node.gpus), selectors_);
  return node;
}

api::Parameters Selection::WithGpus(api::Parameters more) const {
  if (selectors_.empty()) more.emplace_back("gpu", "");  // None is not all, and the agent says so.
  if (std::ranges::count(selectors_, By::kAll, &Selector::by) > 0) return more;
  for (const Selector& selector : selectors_) more.emplace_back("gpu", selector.text);
  return more;
}

Result<Node> ReadSelected(const Invocation& invocation) {
  return TRY(Selection::Open(invocation)).Read();
}

}  // namespace gpuward::cli
