// Encodes and decodes the records of the agent's history: usage, jobs, events and remembered
// health. records.fbs describes the format. Any thread may call these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "usage/interval_builder.h"
#include "usage/job.h"

namespace gpuward::wire {

/// An agent's reply to a command that asks about usage, jobs or events, or that changes a job.
struct UsageReply {
  UsageSummary summary = {};
  std::vector<Job> jobs = {};
  std::vector<Event> events = {};
  /// Says why a change could not be stored, or why stored records could not be read.
  std::string warning = {};
  /// Set if a server answered from its own records, because it could not reach the node. It is the
  /// time at which the node last sent any.
  std::optional<WallTime> as_of = {};
};

std::string Encode(const Usage& usage);
std::string Encode(const Event& event);
std::string Encode(const Job& job);
std::string Encode(const NodeHealthRecord& record);
std::string Encode(const LastRounds& rounds);
std::string Encode(const UsageReply& reply);

/// Decodes any of the types above. Any bytes are safe to pass. Returns nothing if they are damaged.
template <typename Record>
std::optional<Record> DecodeRecord(std::string_view bytes);

}  // namespace gpuward::wire
