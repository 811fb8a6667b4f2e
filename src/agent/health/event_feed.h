// Distributes health events to the log, to the subscribers of the event stream, and to the
// operator's `health.on_change` command. All methods and callbacks run on the event loop.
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
  /// A subscriber is called with each event, and periodically with null as a keepalive. It returns
  /// false to end its subscription.
  using Subscriber = std::function<bool(const Event*)>;

  static constexpr std::size_t kMaxSubscribers = 100;

  explicit EventFeed(net::EventLoop& loop);

  /// Sets the command that gets each event as JSON on its stdin. An empty command runs nothing.
  void SetCommand(std::vector<std::string> command);

  /// Returns how many runs of the command have failed in a row.
  int Failures() const { return failures_; }
  /// Returns why the last run of the command failed, or an empty string if it did not.
  const std::string& LastError() const { return last_error_; }

  /// Returns whether there is room for another subscriber, after dropping those that have left.
  bool HasRoom();
  void Subscribe(Subscriber subscriber);
  void EndSubscriptions() { subscribers_.clear(); }

  void Announce(const Node& node, const Event& event);

  /// Call it for each child process that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status);

 private:
  void NotifySubscribers(const Event* event);
  void RunNext();
  /// `error` is empty if the command has succeeded.
  void RecordRun(std::string error);

  std::vector<Subscriber> subscribers_;
  net::Timer keepalive_timer_;

  // The command runs for one event at a time, so that it sees the events in order.
  std::vector<std::string> command_;
  std::deque<std::string> waiting_;
  pid_t running_ = 0;
  int failures_ = 0;
  std::string last_error_;
  net::Timer kill_timer_;
};

}  // namespace gpuward::agent
