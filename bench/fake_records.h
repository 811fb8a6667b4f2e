// Makes up the records of a busy cluster, with the sizes and the variety that real ones have: 5,000
// users in 500 accounts, two models of GPU, and jobs of one to eight GPUs with full timelines.
#pragma once

#include "usage/daily_usage.h"
#include "wire/fleet/messages.h"

namespace gpuward {

inline constexpr const char* kFakeLogId = "bench";
inline constexpr int kGpusOfFakeNode = 8;

std::string FakeNodeName(int node);
std::string FakeGpuUuid(int node, int index);

/// Returns a Slurm job whose ID, owner and size follow from the node and the serial number.
Job FakeJob(int node, std::int64_t serial, WallTime start, WallTime end, JobState state);
/// Gives the job accounts on its node's first `gpus` GPUs.
void SetFakeAccounts(Job& job, int node, int gpus);

wire::EncodedRecord RecordOf(const Job& job);
/// Returns an entry that books the whole job on the day of its end.
wire::EncodedRecord UsageRecordOf(const Job& job);
wire::EncodedRecord FreeCapacityRecord(int node, WallTime now);
wire::EncodedRecord GpuDayRecord(int node, WallTime now);

}  // namespace gpuward
