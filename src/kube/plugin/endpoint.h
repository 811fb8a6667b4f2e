// One resource's socket, kept bound and registered however kubelet comes and goes.
#pragma once

#include <memory>
#include <string>

#include "base/system/file.h"
#include "kube/offer/offer.h"
#include "net/background_queue.h"
#include "net/grpc/server.h"

namespace gpuward::kube {

class Endpoint : public std::enable_shared_from_this<Endpoint> {
 public:
  /// Answers for a resource of vGPUs, where that takes more than the offer. It tells whether it
  /// will.
  using Delegate = std::function<bool(std::shared_ptr<const Offer>, std::string_view method,
                                      std::string_view request, grpc::Reply)>;

  /// Kubelet calls back before it answers a registration, so that is one of the `errands`.
  Endpoint(net::EventLoop& loop, net::BackgroundQueue& errands, const std::string& kubelet_dir,
           std::string name, Delegate delegate);

  /// If the resource is not in it, kubelet is told that it has no devices.
  void Update(std::shared_ptr<const Offer> offer);

  /// Call it several times a second, once there is an offer.
  void Maintain();

  bool IsRegistered() const { return server_.IsWatched(); }
  /// Why the last try failed. Empty if it did not.
  const std::string& Trouble() const { return trouble_; }

 private:
  void Answer(std::string_view method, std::string_view request, const grpc::Reply& reply);
  void Register(FileStamp kubelet);
  void Note(const Result<>& outcome);

  net::BackgroundQueue& errands_;
  std::string directory_;
  std::string name_;
  std::string socket_name_;
  std::shared_ptr<const Offer> offer_;
  Delegate delegate_;
  grpc::Server server_;
  FileStamp tried_with_;  // Kubelet's socket.
  std::shared_ptr<const Offer> last_of_vgpus_;
  bool registering_ = false;
  std::chrono::nanoseconds next_try_{};
  std::string trouble_;
};

}  // namespace gpuward::kube
