// Works out who holds each GPU, for the node's report to its fleet. It does no I/O.
#pragma once

#include <span>

#include "model/fleet.h"
#include "usage/job.h"

namespace gpuward::agent {

/// Fills in the holders of `summary`, which must be the summary of `node`. Those with a claim come
/// first, and the last ones are left out where a report has no room for all. `jobs` are the running
/// jobs, which supply the accounts.
void AddHolders(NodeSummary& summary, const Node& node, std::span<const Job> jobs,
                bool with_user_names);

}  // namespace gpuward::agent
