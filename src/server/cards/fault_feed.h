// Tells each node of this replica about the faults that its cards have had elsewhere. The feed
// follows the changes to the few cards that have ever had a fault, and keeps the answers in memory,
// so a node that connects costs the database nothing. Use it on the event loop's thread only.
#pragma once

#include <map>

#include "server/cards/card_matching.h"
#include "server/nodes/connections.h"
#include "server/records/record_service.h"

namespace gpuward::server {

class CardFaultFeed {
 public:
  /// The references must outlive the feed.
  CardFaultFeed(net::EventLoop& loop, RecordService& records, NodeRegistry& registry,
                NodeConnections& connections);

 private:
  net::Coroutine Poll();
  void Judge(const std::string& uuid, std::vector<NodeCardRecord> records);

  RecordService& records_;
  NodeRegistry& registry_;
  NodeConnections& connections_;
  std::int64_t last_change_ = 0;
  // An answer can also change with time, as when a node disconnects. So the feed goes round all
  // faulty cards again and again, and this is the change at which it has arrived.
  std::int64_t last_revisited_ = 0;
  // What to tell the nodes that have each UUID now. The keys are the UUID and then the node.
  std::map<std::string, std::map<std::string, CardFaults>> answers_;
  net::Timer timer_;
};

}  // namespace gpuward::server
