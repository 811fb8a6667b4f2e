#include "kube/plugin/endpoint.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/time.h"
#include "base/unix_socket.h"
#include "kube/grpc/client.h"
#include "kube/plugin/service.h"
#include "kube/plugin/wire.h"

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

Endpoint::Endpoint(net::EventLoop& loop, net::Errands& errands, const std::string& kubelet_dir,
                   std::string name)
    : loop_(loop),
      errands_(errands),
      directory_(kubelet_dir + "/device-plugins/"),
      name_(std::move(name)),
      socket_name_(SocketNameOf(name_)) {}

Endpoint::~Endpoint() {
  const std::string path = directory_ + socket_name_;
  if (bound_ && StampOf(path) == bound_) unlink(path.c_str());
}

void Endpoint::Update(std::shared_ptr<const Offer> offer) {
  const Resource& resource = ResourceIn(*offer, name_);
  const bool same = offer_ && std::ranges::equal(resource.lots, ResourceIn(*offer_, name_).lots, {},
                                                 &Lot::Listing, &Lot::Listing);
  offer_ = std::move(offer);
  if (server_ && !same) server_->Announce(wire::ListAndWatchResponse(resource));
}

void Endpoint::Maintain() {
  // A kubelet that starts removes every socket, and then makes its own.
  if (!bound_ || StampOf(directory_ + socket_name_) != bound_) {
    if (const Result<> bound = Bind(); !bound) {
      Note(bound);
      return;
    }
  }
  const FileStamp kubelet = StampOf(directory_ + "kubelet.sock");
  if (!registering_ && (kubelet != tried_with_ || (!IsRegistered() && SinceBoot() >= next_try_)))
    Register(kubelet);
}

Result<> Endpoint::Bind() {
  server_.reset();
  bound_ = tried_with_ = {};
  next_try_ = {};
  const std::string path = directory_ + socket_name_;
  Result<Fd> listener = ListenUnix(path);
  if (!listener)
    return Fail(listener.error().message,
                "run it as root on a node, or name kubelet's directory with --kubelet-dir");
  chmod(path.c_str(), 0600);
  bound_ = StampOf(path);
  const auto answer = [this](std::string_view method, std::string_view request) {
    Result<std::string> response = AnswerKubelet(*offer_, name_, method, request);
    if (!response) LogWarning("{}: refused kubelet: {}", name_, OneLine(response.error()));
    return response;
  };
  server_.emplace(loop_, *std::move(listener), grpc::Service{answer, kListAndWatch});
  server_->Announce(wire::ListAndWatchResponse(ResourceIn(*offer_, name_)));
  return {};
}

void Endpoint::Register(FileStamp kubelet) {
  registering_ = true;
  tried_with_ = kubelet;
  errands_.Fetch(
      [socket = directory_ + "kubelet.sock",
       request = wire::RegisterRequest(socket_name_, name_, ResourceIn(*offer_, name_))] {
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
