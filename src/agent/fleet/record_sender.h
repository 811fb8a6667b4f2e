// Sends the node's records to the fleet's server, one batch at a time, each from the position that
// the server has acknowledged. history/change_log.h explains positions. Use the sender on the event
// loop's thread only.
#pragma once

#include "agent/fleet/connection.h"
#include "agent/history/store_worker.h"

namespace gpuward::agent {

class RecordSender {
 public:
  /// The references must outlive the sender.
  RecordSender(net::EventLoop& loop, StoreWorker& store_worker, FleetConnection& connection);

  /// Call this as soon as the node's name in its fleet is known. Whatever is saved afterwards is
  /// sent under that name, however much later the node connects.
  void SetNodeName(const std::string& node);

  /// Starts over on a new connection, to a server that keeps records.
  void Start(bool simulated);
  /// Sends nothing more until the next `Start`.
  void Stop();

  void SetSendsUserNames(bool sends) { request_.with_user_names = sends; }

  /// Call this when a change has been saved that the server should get at once.
  void SendSoon();
  void OnAck(const wire::RecordAck& ack);

 private:
  void ReadNextBatch();
  void Send(Result<wire::RecordBatch> batch);
  void RetryLater();

  StoreWorker& store_worker_;
  FleetConnection& connection_;
  BatchRequest request_;
  bool simulated_ = false;
  bool started_ = false;
  // A batch is being read, awaits its answer, or has been refused and awaits its retry.
  bool busy_ = false;
  bool changed_ = false;  // `SendSoon` has been called since the last batch was read.
  int attempt_ = 0;       // A batch that was read for an earlier attempt is dropped.
  std::chrono::nanoseconds progress_period_{};
  std::chrono::nanoseconds progress_sent_at_{};
  net::Timer timer_;
};

}  // namespace gpuward::agent
