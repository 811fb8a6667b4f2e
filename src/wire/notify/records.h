// Encodes the stored records of notifications, and the messages about them.
#pragma once

#include "model/incident.h"
#include "model/notification_target.h"

namespace gpuward::wire {

/// What the process that delivers one notification reads on its stdin.
struct DeliveryRequest {
  TargetAddress address = {};
  std::string body = {};
  std::string sysroot = {};  ///< Where the host's certificate authorities are, in a container.
};

/// A server's answer to a request about its targets.
struct TargetList {
  std::vector<NotificationTarget> targets = {};
};

/// These work on the types that records.cc lists with `GPUWARD_RECORD`.
template <typename Record>
std::string EncodeNotifyRecord(const Record& record);
template <typename Record>
Result<Record> DecodeNotifyRecord(std::string_view bytes);

}  // namespace gpuward::wire
