// Hands events on: to the log, to the readers of the stream, and to the operator's command.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "model/event.h"
#include "model/node.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class EventFeed {
 public:
  /// Given each event, and now and then null as a sign of life. False ends the subscription.
  using Subscriber = std::function<bool(const Event*)>;

  static constexpr std::size_t kMaxSubscribers = 100;

  explicit EventFeed(net::EventLoop& loop);

  /// Empty for none.
  void SetCommand(std::vector<std::string> command) { command_ = std::move(command); }

  /// False if there are too many.
  bool HasRoom();
  void Subscribe(Subscriber subscriber);
  void EndSubscriptions() { subscribers_.clear(); }

  void Announce(const Node& node, const Event& event);

  /// For any child that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status);

 private:
  void Tell(const Event* event);
  void RunNext();

  std::vector<Subscriber> subscribers_;
  net::Timer sign_of_life_;

  // The command runs for one event at a time, so that it sees them in order.
  std::vector<std::string> command_;
  std::deque<std::string> waiting_;
  pid_t running_ = 0;
  net::Timer overdue_;
};

}  // namespace gpuward::agent
