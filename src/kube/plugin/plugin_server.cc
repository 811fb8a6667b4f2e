#include "kube/plugin/plugin_server.h"

#include <algorithm>

#include "base/log.h"
#include "base/time/clock.h"
#include "kube/plugin/messages.h"
#include "kube/plugin/service.h"
#include "net/grpc/client.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kRegisterTimeout = 12s;  // Kubelet gives itself 10 s to call back.
constexpr auto kWatchGrace = 2s;

/// The name is short because kubelet cannot connect to a path of more than 107 bytes.
std::string SocketNameOf(std::string_view resource) {
  return fmt::format("gpuward-{:.20}-{:08x}.sock", resource.substr(resource.find('/') + 1),
                     std::hash<std::string_view>()(resource) & UINT32_MAX);
}

}  // namespace

DevicePluginServer::DevicePluginServer(net::EventLoop& loop, net::BackgroundQueue& registrations,
                                       const std::string& kubelet_dir, std::string name,
                                       Delegate delegate)
    : registrations_(registrations),
      directory_(kubelet_dir + "/device-plugins/"),
      name_(std::move(name)),
      socket_name_(SocketNameOf(name_)),
      delegate_(std::move(delegate)),
      server_(loop, directory_ + socket_name_,
              {std::bind_front(&DevicePluginServer::Answer, this), kListAndWatch}) {}

void DevicePluginServer::Update(std::shared_ptr<const Offer> offer) {
  const OfferedResource& resource = ResourceIn(*offer, name_);
  if (resource.is_vgpu_count) last_vgpu_offer_ = offer;
  const bool same =
      offer_ && std::ranges::equal(resource.devices, ResourceIn(*offer_, name_).devices, {},
                                   &OfferedDevice::ListedFields, &OfferedDevice::ListedFields);
  offer_ = std::move(offer);
  if (!same) server_.Announce(messages::ListAndWatchResponse(resource));
}

void DevicePluginServer::Maintain() {
  // A kubelet that starts removes every socket, and then makes its own.
  const Result<bool> bound = server_.Bind();
  if (!bound) {
    RecordOutcome(Fail(bound.error().message,
                       "run it as root on kubelet's host, and pass --kubelet-dir if kubelet's "
                       "directory is elsewhere"));
    return;
  }
  if (*bound) next_try_ = {};
  const FileStamp kubelet = ReadFileStamp(directory_ + "kubelet.sock");
  if (!registering_ &&
      (kubelet != last_kubelet_socket_ || (!IsRegistered() && SinceBoot() >= next_try_)))
    Register(kubelet);
}

void DevicePluginServer::Answer(std::string_view method, std::string_view request,
                                const grpc::ReplyCallback& reply) {
  const auto logged = [name = name_, reply](const Result<std::string>& response) {
    if (!response)
      LogWarning("refused kubelet's request for {}: {}", name, MessageWithHint(response.error()));
    reply(response);
  };
  // While the resource is being withdrawn, containers are checked against the last offer that had
  // the resource. The delegate refuses a new pod, and also releases the node's lock.
  const bool withdrawn = last_vgpu_offer_ && !offer_->resources.contains(name_);
  const bool delegated = ResourceIn(*offer_, name_).is_vgpu_count || withdrawn;
  if (!delegated ||
      !delegate_(method == kPreStartContainer ? last_vgpu_offer_ : offer_, method, request, logged))
    logged(AnswerKubelet(*offer_, name_, method, request));
}

void DevicePluginServer::Register(FileStamp kubelet) {
  registering_ = true;
  last_kubelet_socket_ = kubelet;
  registrations_.Fetch(
      [socket = directory_ + "kubelet.sock",
       request = messages::RegisterRequest(socket_name_, name_, ResourceIn(*offer_, name_))] {
        return grpc::Call(socket, "/v1beta1.Registration/Register", request, kRegisterTimeout);
      },
      [weak = weak_from_this()](const Result<std::string>& answer) {
        const auto self = weak.lock();
        if (!self) return;
        self->registering_ = false;
        // If kubelet was not listening yet, it does no harm to try again at once.
        const bool was_listening = answer || answer.error().system_code == 0;
        self->next_try_ = was_listening ? SinceBoot() + kWatchGrace : 0s;
        if (answer) LogInfo("registered {} with kubelet", self->name_);
        self->RecordOutcome(answer ? Result<>() : Failure(answer.error()));
      });
}

void DevicePluginServer::RecordOutcome(const Result<>& outcome) {
  const std::string problem = outcome ? "" : MessageWithHint(outcome.error());
  if (std::exchange(problem_, problem) != problem && !outcome)
    LogWarning("{} is not registered: {}", name_, problem);
}

}  // namespace gpuward::kube
