// The file that `gpuward join` leaves for the agent. It holds the node's key.
#pragma once

#include <string>

#include "base/error.h"
#include "model/fleet.h"

namespace gpuward::api {

Result<Enrolment> ReadEnrolment(const std::string& path);
Result<> WriteEnrolment(const std::string& path, const Enrolment& enrolment);

}  // namespace gpuward::api
