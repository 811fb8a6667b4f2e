// The DRA driver on the event loop.
#pragma once

#include <memory>
#include <string>

#include "kube/dra/preparer.h"
#include "kube/dra/publisher.h"
#include "net/background_queue.h"
#include "net/grpc/server.h"

namespace gpuward::kube::dra {

class Driver {
 public:
  Driver(net::EventLoop& loop, const std::string& kubeconfig, const std::string& node_name,
         const std::string& kubelet_dir, std::shared_ptr<Book> book);

  /// For each plan that has an offer. Kubelet finds the socket by itself, also when it restarts.
  void Adopt(std::shared_ptr<const Offer> offer);

  /// Empty if kubelet has said that it has taken the driver.
  const std::string& WhyUnregistered() const { return why_unregistered_; }
  const std::string& Trouble() const { return trouble_; }

 private:
  void Answer(std::string_view method, std::string_view request, grpc::Reply reply);
  Result<std::string> AnswerWatcher(std::string_view method, std::string_view request);

  std::shared_ptr<Preparer> preparer_;
  std::shared_ptr<Publisher> publisher_;
  net::BackgroundQueue preparing_;
  net::BackgroundQueue publishing_;
  grpc::Server server_;
  std::string why_unregistered_ = "it has yet to start";
  std::string trouble_;
};

}  // namespace gpuward::kube::dra
