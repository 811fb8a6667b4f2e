// The state of one link, for the hub's source files alone.
#pragma once

#include "base/time/rate_limiter.h"
#include "net/framed_connection.h"
#include "server/nodes/connections.h"

namespace gpuward::server {

struct NodeConnections::Session {
  using Time = std::chrono::nanoseconds;  // Since boot.

  struct Waiter {
    Command command;
    std::function<void(Receipt)> done;
    std::unique_ptr<net::Timer> late;
    Time ends_at;
    bool taken = false;
  };
  struct Asker {
    std::function<void(wire::NodeQueryResult)> done;
    std::unique_ptr<net::Timer> late;
    std::string body = {};  // The parts so far.
  };

  void Send(const wire::FromServer& message) const { link->Send(wire::ToBytes(message)); }

  /// Never later than the node's clock really shows, as a message's delay only sets it back.
  Time ItsClock(Time now) const { return clock + (now - heard_at) * 999 / 1000; }

  std::string name;
  net::PeerIdentity peer;
  std::string address;
  std::unique_ptr<net::FramedConnection> link = {};
  bool admitted = false;
  std::optional<HostIdentity> host = {};  // None until it has said which it is.
  // The newest report from before it was admitted, and the node's clock at that report.
  std::optional<std::pair<NodeSummary, Time>> early_report = {};
  std::vector<std::string> foreign_gpus = {};  // Those of a host that had taken the node's place.
  std::int64_t number = 0;                     // 0 until its first report.
  Time heard_at{};
  Time clock{};
  RateLimiter allowance{400, 100};
  std::size_t owed = 0;  // Messages that have been asked for, and so are no flood.
  Time renew_after{};
  RateLimiter unasked_receipts{256, 80};
  std::map<std::string, Waiter> commands = {};
  std::map<std::int64_t, Asker> queries = {};
};

}  // namespace gpuward::server
