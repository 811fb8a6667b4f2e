#include "kube/volcano/volcano_plugin.h"

#include "base/formats/json_writer.h"
#include "base/time/clock.h"
#include "kube/plugin/service.h"

namespace gpuward::kube::volcano {
namespace {

// The scheduler ignores a node that has not answered its handshake for twice this time.
constexpr std::chrono::seconds kHandshakeInterval{30};

}  // namespace

VolcanoPlugin::VolcanoPlugin(net::EventLoop& loop, VgpuMatcher::Setup setup)
    : node_name_(setup.node_name),
      cluster_(setup.cluster),
      patches_(setup.patches),
      matcher_(std::make_shared<VgpuMatcher>(std::move(setup))),
      allocating_(loop),
      checking_(loop) {}

bool VolcanoPlugin::Answer(std::shared_ptr<const Offer> offer, std::string_view method,
                           std::string_view request, grpc::ReplyCallback reply) {
  if (method != kAllocate && method != kPreStartContainer) return false;
  const bool allocates = method == kAllocate;
  (allocates ? allocating_ : checking_)
      .Fetch(
          [matcher = matcher_, offer = std::move(offer), request = std::string(request),
           allocates] {
            return allocates ? matcher->Allocate(*offer, request)
                             : matcher->PreStart(*offer, request);
          },
          std::move(reply));
  return true;
}

void VolcanoPlugin::Adopt(const NodePlan& plan) {
  const std::optional<std::string>& gpus = plan.vgpu_register;
  if (!gpus) return;
  matcher_->ReleaseAbandonedLock();
  if (std::exchange(registered_, gpus) == gpus && SinceBoot() < due_) return;
  due_ = SinceBoot() + kHandshakeInterval;
  JsonWriter json;
  json.Object([&] {
    json.Key("metadata").Object([&] {
      json.Key("annotations").Object([&] {
        json.Key(kRegister).TextOrNull(*gpus);
        if (plan.offer.volcano.handshake)
          json.Field(kHandshake, "Reported " + FormatTime(std::chrono::system_clock::now()));
      });
    });
  });
  patches_->Post(NodePath(node_name_), "the node's vGPUs", std::move(json).Finish());
  checking_.Post([matcher = matcher_, policy = plan.offer.volcano] { matcher->Sweep(policy); },
                 [] {});
}

std::string VolcanoPlugin::Problem() const {
  const std::string watching = cluster_->Pods().Snapshot().problem;
  return watching.empty() ? patches_->Problem() : "cannot watch this node's pods: " + watching;
}

}  // namespace gpuward::kube::volcano
