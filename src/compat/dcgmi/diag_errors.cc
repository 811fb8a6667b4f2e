#include "compat/dcgmi/diag_errors.h"

namespace gpuward::compat::dcgmi {
namespace {

using enum ErrorCategory;
using enum ErrorSeverity;

// The IDs, severities and categories are those of DCGM 4.6. The comments give DCGM's names, without
// the prefix DCGM_FR_.
constexpr DcgmError kSlowCopies{30, kTriage, kPcie};                  // LOW_BANDWIDTH
constexpr DcgmError kWrongAnswers{52, kIsolate, kMemory};             // FAULTY_MEMORY
constexpr DcgmError kWrongData{58, kIsolate, kMemory};                // MEMORY_MISMATCH
constexpr DcgmError kSlowMemory{62, kTriage, kPerformanceThreshold};  // MEMORY_BANDWIDTH
constexpr DcgmError kStoppedWorking{65, kTriage, kOtherSoftware};     // API_FAIL_GPU
constexpr DcgmError kWrongPeerData{86, kIsolate, kOtherHardware};     // BROKEN_P2P_MEMORY_DEVICE
constexpr DcgmError kSlowCompute{110, kTriage,
                                 kPerformanceViolation};        // GFLOPS_THRESHOLD_VIOLATION
constexpr DcgmError kNotTested{117, kConfig, kSoftwareConfig};  // TEST_SKIPPED

DcgmError ErrorForWrongData(DiagTest test) {
  if (test == DiagTest::kGpuToGpu) return kWrongPeerData;
  const bool moves_data = test == DiagTest::kMemory || test == DiagTest::kMemoryBandwidth ||
                          test == DiagTest::kHostToGpu || test == DiagTest::kGpuToHost;
  return moves_data ? kWrongData : kWrongAnswers;
}

}  // namespace

DcgmError ErrorForResult(const TestResult& result) {
  if (result.verdict == Verdict::kNotTested) return kNotTested;
  if (result.test == DiagTest::kHealth) return kUnclassifiedError;
  if (!result.measured) return kStoppedWorking;
  switch (result.unit) {
    case DiagUnit::kErrors:
      return ErrorForWrongData(result.test);
    case DiagUnit::kBytesPerSecond:
      return result.test == DiagTest::kMemoryBandwidth ? kSlowMemory : kSlowCopies;
    case DiagUnit::kOperationsPerSecond:
      break;
  }
  // A stress test that is fast enough has a verdict from the findings that its load raised.
  return result.measured < result.expected ? kSlowCompute : kUnclassifiedError;
}

}  // namespace gpuward::compat::dcgmi
