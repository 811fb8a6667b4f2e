// Summaries, jobs, events and remembered health, to and from bytes. records.fbs is the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "usage/interval_builder.h"
#include "usage/job.h"

namespace gpuward::wire {

/// An agent's answer to one of gpuward's commands.
struct UsageReply {
  UsageSummary summary = {};
  std::vector<Job> jobs = {};
  std::vector<Event> events = {};
  /// Why a change was made but could not be stored, or why what is stored could not be read.
  std::string warning = {};
};

std::string Encode(const Usage& usage);
std::string Encode(const Event& event);
std::string Encode(const Job& job);
std::string Encode(const HealthRecord& record);
std::string Encode(const LastRounds& rounds);
std::string Encode(const UsageReply& records);

/// For any of those. Safe on any bytes, and none if they are damaged.
template <typename Record>
std::optional<Record> DecodeRecord(std::string_view bytes);

}  // namespace gpuward::wire
