// The nodes' records of their cards. UUIDs and serial numbers are found in any case. These
// functions block on the database.
#pragma once

#include <string>
#include <vector>

#include "model/card.h"
#include "server/records/record_transaction.h"

namespace gpuward::server {

struct NodeCardRecord {
  std::string node;
  CardRecord record;
  bool is_current = false;  ///< The node is connected, and reports the card now.
};

/// Stores a record in place of any earlier copy. Returns false if the bytes are damaged.
Result<bool> StoreCard(RecordTransaction& transaction, const std::string& node,
                       std::string_view bytes);

/// Deletes up to `limit` records of cards that were last heard of before a time, oldest first.
/// Returns their number.
Result<std::int64_t> DeleteCards(RecordTransaction& transaction, std::int64_t before_ms,
                                 std::int64_t limit);

struct CardMatch {
  std::string node;
  std::string uuid;  ///< In lower case.
};

/// Returns the nodes and UUIDs of the cards that have `id` as their UUID or serial number. If none
/// has, `id` may abbreviate a UUID to eight digits or more. A UUID's "GPU-" may be left out.
Result<std::vector<CardMatch>> FindCards(store::SqlConnection& sql, const std::string& id);

/// Returns the records that have this UUID. If there are very many, it prefers those of
/// `wanted_node`, then those with faults, and then the newest.
Result<std::vector<NodeCardRecord>> ReadCardRecords(store::SqlConnection& sql,
                                                    const std::string& uuid,
                                                    const std::string& wanted_node = {});

/// A UUID that has had a fatal fault, and the number of the last change to any of its records.
struct FaultyUuid {
  std::string uuid;
  std::int64_t change = 0;
};

/// Returns up to `limit` such UUIDs whose change comes after `after`, in the order of the changes.
Result<std::vector<FaultyUuid>> ReadFaultyUuids(store::SqlConnection& sql, std::int64_t after,
                                                std::int64_t limit);

}  // namespace gpuward::server
