#include "kube/plugin/service.h"

#include "base/text/strings.h"
#include "kube/plugin/messages.h"

namespace gpuward::kube {
namespace {

Result<ContainerEdits> EditsFor(const OfferedResource& resource, std::string_view name,
                                const std::vector<std::string>& ids) {
  ContainerEdits edits;
  if (resource.only_counted) return edits;
  for (const std::string& id : ids) {
    const OfferedDevice* offered = resource.Find(id);
    if (!offered)
      return BadInput(fmt::format("{} is not offered as {}", Quoted(id), name),
                      "see `gpuward kube --status` on the node");
    if (!offered->why_unhealthy.empty())
      return Fail(fmt::format("{} is unhealthy ({})", id, offered->why_unhealthy));
    if (offered->one_per_container && offered->replicas > 1 && ids.size() > 1) {
      return BadInput(fmt::format("a container may have one {}, but this container asks for {}",
                                  name, ids.size()),
                      "ask for one; more replicas would not give the container more of the GPU");
    }
    edits.Add(*offered->edits);
  }
  return edits;
}

}  // namespace

const OfferedResource& ResourceIn(const Offer& offer, std::string_view name) {
  static const OfferedResource none;
  const auto found = offer.resources.find(name);
  return found == offer.resources.end() ? none : found->second;
}

Result<std::string> AnswerKubelet(const Offer& offer, std::string_view name,
                                  std::string_view method, std::string_view request) {
  const OfferedResource& resource = ResourceIn(offer, name);
  if (method == kAllocate) {
    std::vector<ContainerEdits> all_edits;
    for (const auto& ids : TRY(messages::ReadAllocateRequest(request)))
      all_edits.push_back(TRY(EditsFor(resource, name, ids)));
    return messages::AllocateResponse(all_edits);
  }
  if (method == "/v1beta1.DevicePlugin/GetPreferredAllocation") {
    messages::DeviceIdsByContainer preferred;
    for (const PreferenceRequest& preference :
         TRY(messages::ReadPreferredAllocationRequest(request)))
      preferred.push_back(PreferredDevices(offer, resource, preference));
    return messages::PreferredAllocationResponse(preferred);
  }
  if (method == "/v1beta1.DevicePlugin/GetDevicePluginOptions")
    return messages::DevicePluginOptions(resource);
  if (method == kPreStartContainer) return "";
  return FailWithSystemCode(ENOSYS, Quoted(method));
}

}  // namespace gpuward::kube
