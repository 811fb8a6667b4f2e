// The words about a diagnostic run that the commands and the API share. These functions do no I/O.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/diagnostic.h"

namespace gpuward {

/// While a device has tests to come, only a failure is certain.
Verdict VerdictSoFar(const DiagReport& report, const DeviceDiagnosis& device);

/// Returns the verdict as people read it, such as "not tested".
std::string VerdictWords(Verdict verdict);

/// Returns text such as "1 fail, 7 pass", with the worst verdict first.
std::string CountVerdicts(std::span<const DiagReport> reports);

/// Returns the run's level, or text such as "2 of 19 tests" if the tests were chosen one by one.
std::string ScopeOf(const DiagReport& report);

/// Returns the name of each test that has failed on any device.
std::vector<std::string_view> FailedTests(const DiagReport& report);

}  // namespace gpuward
