// Groups a node's claims and processes by who holds the GPUs. A holder is what is warned or ended
// as a whole. These are plain values and pure functions.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/node.h"
#include "usage/job.h"

namespace gpuward::agent {

/// A GPU or a partition that has been assigned to a holder, or on which the holder has a process.
struct HeldDevice {
  std::string gpu_uuid;
  std::optional<int> gpu_index = {};
  std::string partition_uuid = {};
  bool is_claimed = false;  ///< A scheduler has assigned the device to the holder.
};

/// A batch job, a pod, the processes of one container or of one `gpuward run --gpus`, or a single
/// plain process.
struct Holder {
  bool IsPod() const { return owner && owner->kind == OwnerKind::kPod; }
  bool HasScheduler() const { return owner && (owner->IsJob() || IsPod()); }
  bool Holds(std::string_view gpu_uuid) const;
  bool Has(const Process& process) const;

  std::string name;                 ///< Such as "slurm job 42". It is the same in every round.
  std::optional<Owner> owner = {};  ///< It is empty for a plain process.
  std::optional<std::uint32_t> uid = {};
  std::string user = {};
  std::string account = {};
  std::vector<HeldDevice> devices = {};
  std::vector<Process> processes = {};  ///< Each is listed once, however many devices it uses.
};

/// What a holder's scheduler says about the holder.
struct HolderFacts {
  std::string id =
      {};  ///< The pod's UID, or the text that names exactly this job to its scheduler.
  std::string account = {};
  std::map<std::string, std::string> annotations = {};
  bool is_running = true;       ///< It is false for a job that is suspended.
  bool is_system = false;       ///< The pod is part of the cluster itself.
  bool may_span_nodes = false;  ///< Some of its work may be on GPUs that this agent cannot see.
};

/// Returns everyone who holds one of the node's GPUs, except for the agent's own diagnostic runs.
std::vector<Holder> FindHolders(const Node& node, std::span<const Job> running);

/// Returns a pod's name as a holder, such as "pod ml/train".
std::string HolderNameOfPod(const Owner& pod);

}  // namespace gpuward::agent
