// Volcano mode on the event loop.
#pragma once

#include <memory>
#include <string>

#include "kube/plan.h"
#include "kube/volcano/matcher.h"
#include "net/background_queue.h"
#include "net/grpc/server.h"

namespace gpuward::kube::volcano {

class Desk {
 public:
  Desk(net::EventLoop& loop, Matcher::Setup setup);

  /// As an `Endpoint::Delegate`.
  bool Answer(std::shared_ptr<const Offer> offer, std::string_view method, std::string_view request,
              grpc::Reply reply);

  /// For each plan. It registers the node with the scheduler, and keeps up the handshake.
  void Adopt(const Plan& plan);

  std::string Trouble() const;

 private:
  std::string node_name_;
  std::shared_ptr<const Cluster> cluster_;
  std::shared_ptr<Outbox> outbox_;
  std::shared_ptr<Matcher> matcher_;
  net::BackgroundQueue allocating_;
  net::BackgroundQueue checking_;
  std::optional<std::string> registered_;
  std::chrono::nanoseconds due_{};
};

}  // namespace gpuward::kube::volcano
