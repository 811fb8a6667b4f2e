// The fields of a diagnosis, which both a job's record and the fleet's messages contain. Each list
// follows its table in records.fbs.
#pragma once

#include "model/diagnosis.h"
#include "wire/tables.h"

namespace gpuward::wire::tables {

template <typename Format>
inline constexpr std::tuple kFields<JobGpu, Format>{&JobGpu::uuid,           &JobGpu::index,
                                                    &JobGpu::rank,           &JobGpu::node,
                                                    &JobGpu::partition_uuid, &JobGpu::gpu_instance};
template <typename Format>
inline constexpr std::tuple kFields<Diagnosis, Format>{
    &Diagnosis::code,        &Diagnosis::start,          &Diagnosis::end,    &Diagnosis::ongoing,
    &Diagnosis::gpus,        &Diagnosis::evidence,       &Diagnosis::advice, &Diagnosis::weight,
    &Diagnosis::runs_out_at, &Diagnosis::is_across_nodes};

}  // namespace gpuward::wire::tables
