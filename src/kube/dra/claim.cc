#include "kube/dra/claim.h"

#include "base/text/strings.h"
#include "kube/apiserver/json.h"
#include "kube/dra/description.h"
#include "kube/offer/offer.h"
#include "net/grpc/protobuf.h"

namespace gpuward::kube::dra {

Result<std::vector<ClaimRef>> ReadClaimsRequest(std::string_view request) {
  return grpc::CatchDamage([&] {
    std::vector<ClaimRef> claims;
    for (const std::string_view claim : grpc::ReadFields(request, 1))
      claims.push_back(
          {grpc::ReadString(claim, 1), grpc::ReadString(claim, 2), grpc::ReadString(claim, 3)});
    return claims;
  });
}

Result<PreparedClaim> ReadAllocation(const ClaimRef& claim, const DocumentValue& object,
                                     std::string_view pool) {
  if (At(object, {"metadata", "uid"}).text != claim.uid)
    return Fail("the claim has been replaced by another claim with the same name");
  PreparedClaim prepared{fmt::format("{}/{}", claim.claim_namespace, claim.name)};
  for (const DocumentValue& result :
       At(object, {"status", "allocation", "devices", "results"}).Items()) {
    const auto text = [&](std::string_view key) { return At(result, {key}).text; };
    if (text("driver") != kDraDriver) continue;
    if (text("pool") != pool)
      return Fail(fmt::format("the claim's device is on the node {}", Quoted(text("pool"))));
    // A container names "request", also where one of its alternatives, "request/other", was chosen.
    const std::string request = text("request");
    prepared.devices.push_back({request.substr(0, request.find('/')), text("device"),
                                text("shareID"),
                                ReadQuantity(At(result, {"consumedCapacity", "memory"}).text),
                                text("adminAccess") == "true"});
  }
  if (prepared.devices.empty())
    return Fail("the claim has been allocated none of gpuward's devices");
  return prepared;
}

}  // namespace gpuward::kube::dra
