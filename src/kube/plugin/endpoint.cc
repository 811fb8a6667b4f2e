#include "kube/plugin/endpoint.h"

#include <algorithm>

#include "base/log.h"
#include "base/time/clock.h"
#include "kube/plugin/messages.h"
#include "kube/plugin/service.h"
#include "net/grpc/client.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToRegister = 12s;  // Kubelet gives itself 10 s to call back.
constexpr auto kTimeToBeWatched = 2s;

/// Short, since kubelet cannot dial a path of more than 107 bytes.
std::string SocketNameOf(std::string_view resource) {
  return fmt::format("gpuward-{:.20}-{:08x}.sock", resource.substr(resource.find('/') + 1),
                     std::hash<std::string_view>()(resource) & UINT32_MAX);
}

}  // namespace

Endpoint::Endpoint(net::EventLoop& loop, net::BackgroundQueue& errands,
                   const std::string& kubelet_dir, std::string name, Delegate delegate)
    : errands_(errands),
      directory_(kubelet_dir + "/device-plugins/"),
      name_(std::move(name)),
      socket_name_(SocketNameOf(name_)),
      delegate_(std::move(delegate)),
      server_(loop, directory_ + socket_name_,
              {std::bind_front(&Endpoint::Answer, this), kListAndWatch}) {}

void Endpoint::Update(std::shared_ptr<const Offer> offer) {
  const Resource& resource = ResourceIn(*offer, name_);
  if (resource.of_vgpus) last_of_vgpus_ = offer;
  const bool same = offer_ && std::ranges::equal(resource.lots, ResourceIn(*offer_, name_).lots, {},
                                                 &Lot::Listing, &Lot::Listing);
  offer_ = std::move(offer);
  if (!same) server_.Announce(messages::ListAndWatchResponse(resource));
}

void Endpoint::Maintain() {
  // A kubelet that starts removes every socket, and then makes its own.
  const Result<bool> bound = server_.Bind();
  if (!bound) {
    Note(Fail(bound.error().message,
              "run it as root, where kubelet's directory is; --kubelet-dir names another"));
    return;
  }
  if (*bound) next_try_ = {};
  const FileStamp kubelet = StampOf(directory_ + "kubelet.sock");
  if (!registering_ && (kubelet != tried_with_ || (!IsRegistered() && SinceBoot() >= next_try_)))
    Register(kubelet);
}

void Endpoint::Answer(std::string_view method, std::string_view request, const grpc::Reply& reply) {
  const auto logged = [name = name_, reply](const Result<std::string>& response) {
    if (!response) LogWarning("{}: refused kubelet: {}", name, OneLine(response.error()));
    reply(response);
  };
  // While the resource is being withdrawn, containers are checked by the offer that last had it. A
  // new pod is refused by the delegate, which also releases the node's lock.
  const bool withdrawn = last_of_vgpus_ && !offer_->resources.contains(name_);
  const bool delegated = ResourceIn(*offer_, name_).of_vgpus || withdrawn;
  if (!delegated ||
      !delegate_(method == kPreStartContainer ? last_of_vgpus_ : offer_, method, request, logged))
    logged(AnswerKubelet(*offer_, name_, method, request));
}

void Endpoint::Register(FileStamp kubelet) {
  registering_ = true;
  tried_with_ = kubelet;
  errands_.Fetch(
      [socket = directory_ + "kubelet.sock",
       request = messages::RegisterRequest(socket_name_, name_, ResourceIn(*offer_, name_))] {
        return grpc::Ask(socket, "/v1beta1.Registration/Register", request, kTimeToRegister);
      },
      [weak = weak_from_this()](const Result<std::string>& answer) {
        const auto self = weak.lock();
        if (!self) return;
        self->registering_ = false;
        // A kubelet that does not listen yet is not troubled by being asked again at once.
        const bool heard = answer || answer.error().system_code == 0;
        self->next_try_ = heard ? SinceBoot() + kTimeToBeWatched : 0s;
        if (answer) LogInfo("registered {} with kubelet", self->name_);
        self->Note(answer ? Result<>() : Failure(answer.error()));
      });
}

void Endpoint::Note(const Result<>& outcome) {
  const std::string trouble = outcome ? "" : OneLine(outcome.error());
  if (std::exchange(trouble_, trouble) != trouble && !outcome)
    LogWarning("{} is not registered: {}", name_, trouble);
}

}  // namespace gpuward::kube
