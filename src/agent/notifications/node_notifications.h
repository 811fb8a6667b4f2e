// Sends the agent's own notifications, to the targets in its config. It opens no database and
// starts no thread until there is a target. Use it on the event loop's thread only.
#pragma once

#include "config/config.h"
#include "net/background_queue.h"
#include "notify/notifier.h"
#include "usage/job.h"

namespace gpuward::agent {

class NodeNotifications {
 public:
  /// If `database` is empty, nothing is ever sent. `publish_soon` is called when a warning changes.
  NodeNotifications(net::EventLoop& loop, std::string database, std::string sysroot,
                    net::Task publish_soon);
  ~NodeNotifications();

  void Configure(const std::vector<config::NotifyTarget>& targets);

  /// `jobs` are the running jobs.
  void OnPublished(const Node& node, std::span<const Job> jobs);

  std::vector<NotificationTarget> Targets() const;
  void AddWarnings(std::vector<std::string>& warnings) const;

 private:
  class Database;

  net::EventLoop& loop_;
  std::string path_;
  std::string sysroot_;
  net::Task publish_soon_;
  std::vector<config::NotifyTarget> targets_;
  std::shared_ptr<Database> database_;  // Only the queue's thread calls its methods.
  std::optional<net::BackgroundQueue> queue_;
  std::optional<notify::Notifier> notifier_;
};

}  // namespace gpuward::agent
