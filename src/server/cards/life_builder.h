// Puts one card's life together from the server's records. It blocks on the database.
#pragma once

#include "model/card_life.h"
#include "model/host_list.h"
#include "server/cards/card_matching.h"

namespace gpuward::server {

struct CardQuery {
  std::string id;                 ///< A UUID, an abbreviation of one, or a serial number.
  std::optional<HostList> hosts;  ///< If it is set, the card must have been in one of these nodes.
  NodeRegistry::Entries nodes;
  ReplicaLiveness liveness;
  WallTime now;
};

/// Fails unless exactly one card fits the query.
Result<CardLife> BuildCardLife(store::SqlConnection& sql, const CardQuery& query);

}  // namespace gpuward::server
