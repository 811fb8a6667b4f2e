// The fields of the structs about repairs and drains, which snapshots, fleet messages and stored
// records share. It is internal to src/wire. Add a field only at the end of a list.
#pragma once

#include "model/drain.h"
#include "model/repair.h"
#include "wire/tables.h"

namespace gpuward::wire::tables {

template <typename Format>
inline constexpr std::tuple kFields<DrainStatus, Format>{
    &DrainStatus::by_operator, &DrainStatus::operator_reason,  &DrainStatus::scheduler,
    &DrainStatus::state,       &DrainStatus::scheduler_reason, &DrainStatus::has_jobs,
    &DrainStatus::problem};
template <typename Format>
inline constexpr std::tuple kFields<Repair, Format>{
    &Repair::id,      &Repair::uuid,   &Repair::index, &Repair::automatic,  &Repair::skips_breaker,
    &Repair::cause,   &Repair::remedy, &Repair::step,  &Repair::started_at, &Repair::step_since,
    &Repair::message, &Repair::action};

}  // namespace gpuward::wire::tables
