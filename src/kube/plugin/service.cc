#include "kube/plugin/service.h"

#include "base/text/strings.h"
#include "kube/plugin/messages.h"

namespace gpuward::kube {
namespace {

Result<Grant> GrantFor(const Resource& resource, std::string_view name,
                       const std::vector<std::string>& ids) {
  Grant grant;
  if (resource.only_counted) return grant;
  for (const std::string& id : ids) {
    const Lot* lot = resource.Find(id);
    if (!lot)
      return BadInput(fmt::format("{} is not offered as {}", Quoted(id), name),
                      "see `gpuward kube --status` on the node");
    if (!lot->trouble.empty()) return Fail(fmt::format("{} is unhealthy ({})", id, lot->trouble));
    if (lot->one_per_container && lot->replicas > 1 && ids.size() > 1) {
      return BadInput(fmt::format("a container may have one {}, and asks for {}", name, ids.size()),
                      "more replicas would be no more of the GPU");
    }
    grant.Add(*lot->grant);
  }
  return grant;
}

}  // namespace

const Resource& ResourceIn(const Offer& offer, std::string_view name) {
  static const Resource none;
  const auto found = offer.resources.find(name);
  return found == offer.resources.end() ? none : found->second;
}

Result<std::string> AnswerKubelet(const Offer& offer, std::string_view name,
                                  std::string_view method, std::string_view request) {
  const Resource& resource = ResourceIn(offer, name);
  if (method == kAllocate) {
    std::vector<Grant> grants;
    for (const auto& ids : TRY(messages::ReadAllocateRequest(request)))
      grants.push_back(TRY(GrantFor(resource, name, ids)));
    return messages::AllocateResponse(grants);
  }
  if (method == "/v1beta1.DevicePlugin/GetPreferredAllocation") {
    messages::Devices preferred;
    for (const Wish& wish : TRY(messages::ReadPreferredAllocationRequest(request)))
      preferred.push_back(Prefer(offer, resource, wish));
    return messages::PreferredAllocationResponse(preferred);
  }
  if (method == "/v1beta1.DevicePlugin/GetDevicePluginOptions")
    return messages::DevicePluginOptions(resource);
  if (method == kPreStartContainer) return "";
  return FailWithSystemCode(ENOSYS, Quoted(method));
}

}  // namespace gpuward::kube
