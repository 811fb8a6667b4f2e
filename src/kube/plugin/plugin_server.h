// Serves kubelet's device plugin API for one resource. It binds its socket and registers again
// whenever kubelet restarts. Use it on the event loop only.
#pragma once

#include <memory>
#include <string>

#include "base/system/file.h"
#include "kube/offer/offer.h"
#include "net/background_queue.h"
#include "net/grpc/server.h"

namespace gpuward::kube {

class DevicePluginServer : public std::enable_shared_from_this<DevicePluginServer> {
 public:
  /// Handles a call for a vGPU resource that the offer alone cannot answer. Returns whether it will
  /// send the reply.
  using Delegate = std::function<bool(std::shared_ptr<const Offer>, std::string_view method,
                                      std::string_view request, grpc::ReplyCallback)>;

  /// `name` is the resource's name. Registrations run on the `registrations` queue and not on the
  /// loop, because kubelet calls the plugin back before kubelet answers a registration.
  DevicePluginServer(net::EventLoop& loop, net::BackgroundQueue& registrations,
                     const std::string& kubelet_dir, std::string name, Delegate delegate);

  /// Adopts a new offer. If the offer lacks the resource, kubelet is told that the resource has no
  /// devices.
  void Update(std::shared_ptr<const Offer> offer);

  /// Binds the socket and registers with kubelet if that is needed. Call it several times a second,
  /// after the first `Update`.
  void Maintain();

  bool IsRegistered() const { return server_.IsWatched(); }
  /// Returns why the last attempt to register failed, or an empty string if it succeeded.
  const std::string& Problem() const { return problem_; }

 private:
  void Answer(std::string_view method, std::string_view request, const grpc::ReplyCallback& reply);
  void Register(FileStamp kubelet);
  void RecordOutcome(const Result<>& outcome);

  net::BackgroundQueue& registrations_;
  std::string directory_;
  std::string name_;
  std::string socket_name_;
  std::shared_ptr<const Offer> offer_;
  Delegate delegate_;
  grpc::RpcServer server_;
  FileStamp last_kubelet_socket_;  // Kubelet's socket at the last attempt to register.
  std::shared_ptr<const Offer> last_vgpu_offer_;
  bool registering_ = false;
  std::chrono::nanoseconds next_try_{};
  std::string problem_;
};

}  // namespace gpuward::kube
