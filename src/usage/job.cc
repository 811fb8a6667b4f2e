#include "usage/job.h"

#include <algorithm>

#include "model/selector.h"
#include "usage/meter.h"

namespace gpuward {

std::optional<Owner> Job::AsOwner() const {
  if (!HasHooks()) return std::nullopt;
  return Owner{kind == JobKind::kSlurm ? OwnerKind::kSlurm : OwnerKind::kTorque, id};
}

bool Job::BelongsToUser(std::string_view name_or_uid) const {
  return uid != kNoUid && (name_or_uid == user || name_or_uid == std::to_string(uid));
}

bool Job::Holds(DeviceRef device) const {
  return std::ranges::any_of(devices, [&](const std::string& uuid) {
    return uuid == device.gpu->identity.uuid || uuid == device.Uuid();
  });
}

void OpenAccounts(Job& job, const std::vector<Gpu>& gpus) {
  for (const Gpu& gpu : gpus) {
    if (job.Holds({&gpu})) OpenAccount(job.summary, AccountFor({&gpu}));
    for (const Partition& partition : gpu.sample.partitions) {
      if (job.Holds({&gpu, &partition})) OpenAccount(job.summary, AccountFor({&gpu, &partition}));
    }
  }
}

bool LooksLikeSchedulerJobId(std::string_view id) {
  for (const char* prefixed : {"slurm[:/]*", "torque[:/]*"}) {
    if (GlobMatches(prefixed, std::string(id))) return true;
  }
  // Schedulers' IDs look like 42, 42_1, 42+0, 42.batch, 42.server and 42[1].server.
  const std::size_t digits = std::min(id.find_first_not_of("0123456789"), id.size());
  return digits > 0 && (digits == id.size() || std::string_view("._+[").contains(id[digits]));
}

}  // namespace gpuward
