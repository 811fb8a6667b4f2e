// Reads and writes the enrolment file, which `gpuward join` creates and with which the agent
// connects to its fleet. The file holds the node's private key, so only its owner may read it.
#pragma once

#include <string>

#include "base/error.h"
#include "model/fleet.h"

namespace gpuward::api {

Result<Enrolment> ReadEnrolment(const std::string& path);
Result<> WriteEnrolment(const std::string& path, const Enrolment& enrolment);

}  // namespace gpuward::api
