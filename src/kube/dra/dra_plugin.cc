#include "kube/dra/dra_plugin.h"

#include "base/log.h"
#include "base/text/strings.h"
#include "net/grpc/protobuf.h"

namespace gpuward::kube::dra {

DraPlugin::DraPlugin(net::EventLoop& loop, const std::string& kubeconfig,
                     const std::string& node_name, const std::string& kubelet_dir,
                     std::shared_ptr<PreparedClaims> claims)
    : preparer_(std::make_shared<ClaimPreparer>(kubeconfig, node_name, std::move(claims))),
      publisher_(std::make_shared<ResourceSlicePublisher>(kubeconfig, node_name)),
      preparing_(loop),
      publishing_(loop),
      server_(loop, fmt::format("{}/plugins_registry/{}-reg.sock", kubelet_dir, kDraDriver),
              {std::bind_front(&DraPlugin::Answer, this)}) {}

void DraPlugin::Adopt(std::shared_ptr<const Offer> offer) {
  preparer_->Adopt(offer);
  const Result<bool> bound = server_.Bind();
  if (bound == true) why_unregistered_ = "kubelet has not connected yet";
  if (!bound) {
    const std::string why = MessageWithHint(bound.error());
    if (std::exchange(why_unregistered_, why) != why)
      LogWarning("the DRA driver is not registered: {}", why);
  }
  if (publishing_.Waiting() > 0) return;
  publishing_.Fetch(
      [publisher = publisher_, latest = std::move(offer)] { return publisher->Sync(*latest); },
      [this](const std::string& problem) {
        if (std::exchange(problem_, problem) != problem && !problem.empty())
          Log(LogLevel::kWarning, problem);
      });
}

void DraPlugin::Answer(std::string_view method, std::string_view request,
                       grpc::ReplyCallback reply) {
  if (method.starts_with("/pluginregistration.")) {
    reply(AnswerRegistration(method, request));
    return;
  }
  preparing_.Fetch([preparer = preparer_, method = std::string(method),
                    request = std::string(request)] { return preparer->Answer(method, request); },
                   std::move(reply));
}

// The answer names no endpoint, so kubelet keeps using this socket, at the path where kubelet found
// it.
Result<std::string> DraPlugin::AnswerRegistration(std::string_view method,
                                                  std::string_view request) {
  if (method == "/pluginregistration.Registration/GetInfo") {
    return grpc::WriteMessage([&](grpc::pbf_writer& info) {
      info.add_string(1, "DRAPlugin");
      info.add_string(2, std::string(kDraDriver));
      info.add_string(4, "v1.DRAPlugin");
    });
  }
  if (method != "/pluginregistration.Registration/NotifyRegistrationStatus")
    return FailWithSystemCode(ENOSYS, Quoted(method));
  why_unregistered_ = TRY(grpc::CatchDamage([&] { return grpc::ReadString(request, 2); }));
  why_unregistered_.empty() ? LogInfo("registered the DRA driver with kubelet")
                            : LogWarning("kubelet refuses the DRA driver: {}", why_unregistered_);
  return "";
}

}  // namespace gpuward::kube::dra
