#include "agent/jobs/cgroup.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text/strings.h"
#include "usage/job.h"

namespace gpuward::agent {
namespace {

constexpr std::string_view kHex = "0123456789abcdef";
constexpr std::size_t kContainerIdSize = 64;

using Path = std::vector<std::string_view>;

bool IsMadeOf(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

bool IsSluid(std::string_view name) {
  return name.size() == 14 && name[0] == 's' &&
         IsMadeOf(name.substr(1), "0123456789ABCDEFGHJKMNPQRSTVWXYZ");
}

/// Undoes systemd's escapes in a unit's name, such as "\x5b" for "[".
std::string Unescaped(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const auto byte =
        name.size() >= 4 && name.starts_with("\\x") ? FromHex(name.substr(2, 2)) : std::nullopt;
    text += byte ? byte->front() : name.front();
    name.remove_prefix(byte ? 4 : 1);
  }
  return text;
}

/// Returns the ID of the job whose cgroup PBS Pro has named `name`, or else an empty string. The
/// prefix in these paths is a setting, whose default was "pbspro" and is now "pbs_jobs":
///
///     PREFIX.service/jobid/ID   PREFIX.service/jobs/ID   PREFIX.slice/PREFIX-ID.slice   PREFIX/ID
std::string PbsJobIdIn(std::string_view grandparent, std::string_view parent,
                       std::string_view name) {
  const bool in_service =
      grandparent.ends_with(".service") &&
      (parent == "jobid" || (parent == "jobs" && grandparent.starts_with("pbs")));
  const std::string_view prefix = parent.substr(0, parent.find('.'));
  if (!in_service && prefix != "pbspro" && prefix != "pbs_jobs") return {};
  // PBS Pro renames the cgroup of a job that has ended but still has processes.
  if (name.ends_with(".orphan")) name.remove_suffix(7);
  if (parent.ends_with(".slice") && name.ends_with(".slice") && name.starts_with(prefix)) {
    name.remove_suffix(6);
    name.remove_prefix(std::min(prefix.size() + 1, name.size()));
  }
  std::string id = Unescaped(name);
  return LooksLikeSchedulerJobId(id) ? id : "";
}

std::optional<Owner> JobIn(const Path& path) {
  bool in_slurm = false;
  std::string_view grandparent;
  for (std::string_view parent; const std::string_view name : path) {
    // Below this cgroup, a user can choose any names, and so could pose as a job.
    if (name.starts_with("user@")) break;
    if (in_slurm && name.starts_with("job_") && IsMadeOf(name.substr(4), "0123456789") &&
        name.size() < 24)
      return Owner{OwnerKind::kSlurm, std::string(name.substr(4))};
    if (in_slurm && IsSluid(name)) return Owner{OwnerKind::kSlurm, std::string(name)};
    if (parent == "torque" && LooksLikeSchedulerJobId(name))
      return Owner{OwnerKind::kTorque, std::string(name)};
    if (std::string id = PbsJobIdIn(grandparent, parent, name); !id.empty())
      return Owner{OwnerKind::kPbs, std::move(id)};
    in_slurm = in_slurm || name == "slurm" || name.starts_with("slurm_") ||
               name.ends_with("slurmstepd.scope");
    grandparent = std::exchange(parent, name);
  }
  return std::nullopt;
}

/// Returns the UID in "pod<uid>" or "kubepods-burstable-pod<uid>.slice", or else an empty string.
std::string PodUidIn(std::string_view name) {
  const std::size_t mark = name.starts_with("pod") ? 0 : name.rfind("-pod");
  if (mark == std::string_view::npos) return {};
  name.remove_prefix(name.find("pod", mark) + 3);
  std::string uid(name.substr(0, name.find('.')));
  std::ranges::replace(uid, '_', '-');
  return (uid.size() == 36 || uid.size() == 32) && IsMadeOf(uid, "0123456789abcdef-") ? uid : "";
}

/// Returns the ID in "<id>", "docker-<id>.scope", "libpod-payload-<id>" or
/// "...slice:cri-containerd:<id>", or else an empty string.
std::string_view ContainerIdIn(std::string_view name) {
  if (name.contains("conmon-")) return {};  // conmon only monitors the container.
  if (name.ends_with(".scope")) name.remove_suffix(6);
  const std::string_view id = name.substr(name.find_last_of("-:") + 1);
  return id.size() == kContainerIdSize && IsMadeOf(id, kHex) ? id : std::string_view();
}

std::optional<Owner> ContainerIn(const Path& path) {
  std::optional<Owner> owner;
  bool in_kubernetes = false;
  // Below a user's or a pod's own cgroup, a process may be able to choose any names, and so could
  // pose as another pod.
  bool names_are_trusted = true;
  for (const std::string_view name : path) {
    names_are_trusted = names_are_trusted && !name.starts_with("user@");
    in_kubernetes = names_are_trusted && (in_kubernetes || name.contains("kubepods"));
    if (std::string uid = in_kubernetes ? PodUidIn(name) : ""; !uid.empty()) {
      owner = {OwnerKind::kPod, std::move(uid)};
      names_are_trusted = false;
    }
    const std::string id(ContainerIdIn(name));
    if (id.empty()) continue;
    if (!owner || owner->kind != OwnerKind::kPod) {
      owner = {OwnerKind::kContainer, id};
    } else if (owner->container_id.empty()) {
      owner->container_id = id;
    }
  }
  return owner;
}

}  // namespace

std::vector<Owner> OwnersInCgroups(std::string_view text) {
  std::optional<Owner> job;
  std::optional<Owner> container;
  for (const std::string_view line : Split(text, '\n')) {
    const std::size_t start = line.find(":/");
    if (start == std::string_view::npos) continue;
    const Path path = Split(line.substr(start + 2), '/');
    if (!job) job = JobIn(path);
    if (!container) container = ContainerIn(path);
  }
  std::vector<Owner> owners;
  if (job) owners.push_back(*std::move(job));
  if (container) owners.push_back(*std::move(container));
  return owners;
}

bool MayAbbreviatePbsJobId(std::string_view id, std::string_view full_id) {
  const auto number = [](std::string_view text) {
    return text.substr(0, text.find_first_of(".["));
  };
  return IsMadeOf(id, "0123456789.") && number(id) == number(full_id);
}

}  // namespace gpuward::agent
