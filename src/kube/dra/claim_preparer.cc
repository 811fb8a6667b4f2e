#include "kube/dra/claim_preparer.h"

#include <algorithm>

#include "base/log.h"
#include "base/text/strings.h"
#include "net/grpc/protobuf.h"

namespace gpuward::kube::dra {
namespace {

using namespace grpc;

constexpr std::string_view kPrepare =
    "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodePrepareResources";
constexpr std::string_view kUnprepare =
    "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodeUnprepareResources";

/// The scheduler can allocate a device again while a force-deleted pod still runs on it.
Result<> CheckFree(const AllocatedDevice& wanted, const PreparedClaims::Claims& known) {
  const auto clashes = [&](const AllocatedDevice& held) {
    return held.device == wanted.device && !held.admin && !wanted.admin &&
           (held.share_id.empty() || wanted.share_id.empty());
  };
  for (const auto& [uid, other] : known) {
    if (std::ranges::any_of(other.devices, clashes))
      return Fail(fmt::format("{} is still prepared for the claim {}", wanted.device, other.name));
  }
  return {};
}

}  // namespace

Result<std::string> ClaimPreparer::Answer(std::string_view method, std::string_view request) {
  if (method != kPrepare && method != kUnprepare) return FailWithSystemCode(ENOSYS, Quoted(method));
  const bool prepares = method == kPrepare;
  const std::vector<ClaimRef> claims = TRY(ReadClaimsRequest(request));
  return WriteMessage([&](pbf_writer& response) {
    for (const ClaimRef& claim : claims) {
      Result<std::string> answer = "";
      if (prepares) {
        answer = Prepare(claim);
      } else if (const Result<> removed = claims_->Put(claim.uid, std::nullopt); !removed) {
        answer = Failure(removed.error());
      }
      if (!answer) {
        const std::string why = MessageWithHint(answer.error());
        LogWarning("claim {}/{}: {}", claim.claim_namespace, claim.name, why);
        answer =
            WriteMessage([&](pbf_writer& failed) { failed.add_string(prepares ? 2 : 1, why); });
      }
      response.add_message(1, WritePair(claim.uid, *answer));
    }
  });
}

Result<std::string> ClaimPreparer::Prepare(const ClaimRef& claim) {
  const PreparedClaims::Claims known = claims_->All();
  const bool already_prepared = known.contains(claim.uid);
  const PreparedClaim prepared = already_prepared ? known.at(claim.uid) : TRY(Fetch(claim));
  // The offer may have changed during the request.
  const std::shared_ptr<const Offer> offer = offer_;
  std::string answer;
  for (const AllocatedDevice& allocated : prepared.devices) {
    const auto found = offer->dra.find(allocated.device);
    if (found == offer->dra.end())
      return Fail(fmt::format("this node offers no device {}", Quoted(allocated.device)),
                  "see `gpuward kube --status` on that node");
    const DraDevice& device = found->second;
    const bool already_held = already_prepared || device.claims.contains(prepared.name);
    if (device.cdi_devices.empty() || (!already_held && !device.why_not_offered.empty()))
      return Fail(fmt::format("{} is {}", allocated.device, device.why_not_offered));
    if (!already_prepared) TRY(CheckFree(allocated, known));
    pbf_writer(answer).add_message(1, WriteMessage([&](pbf_writer& given) {
                                     given.add_string(1, allocated.request);
                                     given.add_string(2, pool_);
                                     given.add_string(3, allocated.device);
                                     for (const std::string& name : device.cdi_devices)
                                       given.add_string(4, name);
                                     if (!allocated.share_id.empty())
                                       given.add_string(5, allocated.share_id);
                                   }));
  }
  if (!already_prepared) TRY(claims_->Put(claim.uid, prepared));
  return answer;
}

Result<PreparedClaim> ClaimPreparer::Fetch(const ClaimRef& claim) {
  const DocumentValue object =
      TRY(api_.Ask("GET", fmt::format("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims/{}",
                                      UrlEscaped(claim.claim_namespace), UrlEscaped(claim.name))));
  return ReadAllocation(claim, object, pool_);
}

}  // namespace gpuward::kube::dra
