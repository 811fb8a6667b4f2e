// Implements nvmlDeviceGetFieldValues. The tables give each field by its number, and by its name
// in nvml.h without "NVML_FI_DEV_".

#include "compat/interconnect.h"
#include "compat/nvml/front.h"
#include "compat/nvml/memory_errors.h"
#include "nvml/field_numbers.h"

namespace gpuward::nvml {

using namespace compat;
using enum Metric;

namespace {

constexpr ValueType kUint = ValueType::kUnsignedInt;
constexpr ValueType kInt = ValueType::kSignedInt;
constexpr ValueType kUint64 = ValueType::kUnsignedLongLong;

constexpr unsigned kAnyScope = ~0U;
// The scopes of the fields about power.
constexpr unsigned kGpu = 0;
constexpr unsigned kModule = kModulePowerScope;
constexpr unsigned kMemory = kMemoryPowerScope;

struct GpuField {
  std::uint16_t number;
  Quantity quantity;
  ValueType type = kUint;
  double scale = 1;
  unsigned scope = kAnyScope;
};

constexpr auto kGpuFields = std::to_array<GpuField>({
    {1, kEccEnabled},                                               // ECC_CURRENT
    {2, kPendingEccEnabled},                                        // ECC_PENDING
    {3, kEccCorrectedVolatile, kUint64},                            // ECC_SBE_VOL_TOTAL
    {4, kEccUncorrectedVolatile, kUint64},                          // ECC_DBE_VOL_TOTAL
    {5, kEccCorrectedAggregate, kUint64},                           // ECC_SBE_AGG_TOTAL
    {6, kEccUncorrectedAggregate, kUint64},                         // ECC_DBE_AGG_TOTAL
    {29, kRetiredCorrectedPages},                                   // RETIRED_SBE
    {30, kRetiredUncorrectedPages},                                 // RETIRED_DBE
    {31, kPageRetirementPending},                                   // RETIRED_PENDING
    {74, kThrottledPower, kUint64, kNano},                          // PERF_POLICY_POWER
    {75, kThrottledThermal, kUint64, kNano},                        // PERF_POLICY_THERMAL
    {76, kThrottledSyncBoost, kUint64, kNano},                      // PERF_POLICY_SYNC_BOOST
    {77, kThrottledBoardLimit, kUint64, kNano},                     // PERF_POLICY_BOARD_LIMIT
    {78, kThrottledLowUtilization, kUint64, kNano},                 // PERF_POLICY_LOW_UTILIZATION
    {79, kThrottledReliability, kUint64, kNano},                    // PERF_POLICY_RELIABILITY
    {82, kMemoryTemperature},                                       // MEMORY_TEMP
    {83, kEnergy, kUint64, kMilli},                                 // TOTAL_ENERGY_CONSUMPTION
    {94, kPcieReplays},                                             // PCIE_REPLAY_COUNTER
    {95, kPcieReplayRollovers},                                     // PCIE_REPLAY_ROLLOVER_COUNTER
    {142, kRemappedCorrectedRows},                                  // REMAPPED_COR
    {143, kRemappedUncorrectedRows},                                // REMAPPED_UNC
    {144, kRowRemapPending},                                        // REMAPPED_PENDING
    {145, kRowRemapFailed},                                         // REMAPPED_FAILURE
    {185, kPower, kUint, kMilli, kGpu},                             // POWER_AVERAGE
    {185, kModulePower, kUint, kMilli, kModule},                    // POWER_AVERAGE
    {185, kMemoryPower, kUint, kMilli, kMemory},                    // POWER_AVERAGE
    {186, kInstantPower, kUint, kMilli, kGpu},                      // POWER_INSTANT
    {186, kInstantModulePower, kUint, kMilli, kModule},             // POWER_INSTANT
    {187, kMinPowerLimit, kUint, kMilli, kGpu},                     // POWER_MIN_LIMIT
    {187, Property::kModuleMinPowerLimit, kUint, kMilli, kModule},  // POWER_MIN_LIMIT
    {188, kMaxPowerLimit, kUint, kMilli, kGpu},                     // POWER_MAX_LIMIT
    {188, Property::kModuleMaxPowerLimit, kUint, kMilli, kModule},  // POWER_MAX_LIMIT
    {189, kDefaultPowerLimit, kUint, kMilli, kGpu},                 // POWER_DEFAULT_LIMIT
    {189, Property::kModuleDefaultPowerLimit, kUint, kMilli, kModule},     // POWER_DEFAULT_LIMIT
    {190, kPowerLimit, kUint, kMilli, kGpu},                               // POWER_CURRENT_LIMIT
    {190, Property::kModulePowerLimit, kUint, kMilli, kModule},            // POWER_CURRENT_LIMIT
    {191, kEnergy, kUint64, kMilli, kGpu},                                 // ENERGY
    {192, kConfiguredPowerLimit, kUint, kMilli, kGpu},                     // POWER_REQUESTED_LIMIT
    {192, Property::kModuleConfiguredPowerLimit, kUint, kMilli, kModule},  // POWER_REQUESTED_LIMIT
    {193, Property::kShutdownMargin, kInt},            // TEMPERATURE_SHUTDOWN_TLIMIT
    {194, Property::kSlowdownMargin, kInt},            // TEMPERATURE_SLOWDOWN_TLIMIT
    {195, Property::kMaxMemoryMargin, kInt},           // TEMPERATURE_MEM_MAX_TLIMIT
    {196, Property::kMaxOperatingMargin, kInt},        // TEMPERATURE_GPU_MAX_TLIMIT
    {228, Property::kOutboundAtomics},                 // PCIE_OUTBOUND_ATOMICS_MASK
    {229, Property::kInboundAtomics},                  // PCIE_INBOUND_ATOMICS_MASK
    {230, kRecoveryAction},                            // GET_GPU_RECOVERY_ACTION
    {251, Property::kPowerSmoothing},                  // PWR_SMOOTHING_ENABLED
    {269, kThrottledSoftwareThermal, kUint64, kNano},  // CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN
    {270, kThrottledHardwareThermal, kUint64, kNano},  // CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN
    {271, kThrottledPowerBrake, kUint64, kNano},  // CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN
    {274, Property::kPeakPowerMultiplier, kUint, kPercent},  // EDPP_MULTIPLIER
});

/// The fields about all of a GPU's NVLinks. Other vendors' links are not shown as NVLinks.
constexpr auto kLinkFields = std::to_array<GpuField>({
    {38, kLinkCrcFlitErrors, kUint64},   // NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL
    {45, kLinkCrcDataErrors, kUint64},   // NVLINK_CRC_DATA_ERROR_COUNT_TOTAL
    {52, kLinkReplayErrors, kUint64},    // NVLINK_REPLAY_ERROR_COUNT_TOTAL
    {59, kLinkRecoveryErrors, kUint64},  // NVLINK_RECOVERY_ERROR_COUNT_TOTAL
    {90, kLinkSpeed, kUint, kMega},      // NVLINK_SPEED_MBPS_COMMON
    {91, kLinkPorts},                    // NVLINK_LINK_COUNT
    {166, Property::kLinkVersion},       // NVLINK_GET_VERSION
});

/// A field whose scope is the number of an NVLink, or `kAllLinks` for the sum over all of them.
struct PortField {
  std::uint16_t number;
  PortCounter counter;
  double scale = 1;
};

constexpr auto kPortFields = std::to_array<PortField>({
    {138, PortCounter::kSentBytes, kKibi},      // NVLINK_THROUGHPUT_DATA_TX
    {139, PortCounter::kReceivedBytes, kKibi},  // NVLINK_THROUGHPUT_DATA_RX
    {161, PortCounter::kReplayErrors},          // NVLINK_ERROR_DL_REPLAY
    {162, PortCounter::kRecoveryErrors},        // NVLINK_ERROR_DL_RECOVERY
    {163, PortCounter::kCrcFlitErrors},         // NVLINK_ERROR_DL_CRC
    {206, PortCounter::kMalformedPackets},      // NVLINK_COUNT_MALFORMED_PACKET_ERRORS
    {207, PortCounter::kBufferOverruns},        // NVLINK_COUNT_BUFFER_OVERRUN_ERRORS
    {208, PortCounter::kReceiveErrors},         // NVLINK_COUNT_RCV_ERRORS
    {209, PortCounter::kRemoteErrors},          // NVLINK_COUNT_RCV_REMOTE_ERRORS
    {210, PortCounter::kGeneralErrors},         // NVLINK_COUNT_RCV_GENERAL_ERRORS
    {211, PortCounter::kIntegrityErrors},       // NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS
    {214, PortCounter::kFailedRecoveries},      // NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS
    {215, PortCounter::kRecoveries},            // NVLINK_COUNT_LINK_RECOVERY_EVENTS
    {221, PortCounter::kSymbolErrors},          // NVLINK_COUNT_SYMBOL_ERRORS
});

/// Before fields had scopes, each of the first 12 NVLinks had fields of its own. They come in runs
/// of six, and the number is that of a run's first field.
struct PortFieldRun {
  std::uint16_t number;
  Field scoped;  ///< The newer field that has the same meaning.
  unsigned first_port;
};

constexpr unsigned kPortsInRun = 6;
/// No field with a scope has the CRC errors in data, so the field of their total stands for one.
constexpr Field kPortCrcDataErrors = Field::kLinkCrcDataErrors;
constexpr auto kPortFieldRuns = std::to_array<PortFieldRun>({
    {32, Field::kPortCrcErrors, 0},        // NVLINK_CRC_FLIT_ERROR_COUNT_L0
    {39, kPortCrcDataErrors, 0},           // NVLINK_CRC_DATA_ERROR_COUNT_L0
    {46, Field::kPortReplayErrors, 0},     // NVLINK_REPLAY_ERROR_COUNT_L0
    {53, Field::kPortRecoveryErrors, 0},   // NVLINK_RECOVERY_ERROR_COUNT_L0
    {84, Field::kLinkSpeed, 0},            // NVLINK_SPEED_MBPS_L0
    {96, Field::kPortCrcErrors, 6},        // NVLINK_CRC_FLIT_ERROR_COUNT_L6
    {102, kPortCrcDataErrors, 6},          // NVLINK_CRC_DATA_ERROR_COUNT_L6
    {108, Field::kPortReplayErrors, 6},    // NVLINK_REPLAY_ERROR_COUNT_L6
    {114, Field::kPortRecoveryErrors, 6},  // NVLINK_RECOVERY_ERROR_COUNT_L6
    {132, Field::kLinkSpeed, 6},           // NVLINK_SPEED_MBPS_L6
});

/// The ECC errors by location are two runs of fields, one volatile and one aggregate. A run has the
/// corrected and the uncorrected errors of NVML's first five locations, and then the uncorrected
/// errors of the convergence barrier unit (CBU).
constexpr unsigned kFirstLocationField = 7;
constexpr unsigned kLocationFieldsInRun = 11;

constexpr unsigned kSwitchLinksField = 147;

/// A field's value in gpuward's unit, and how to write it.
struct Answer {
  gpuward_status status = GPUWARD_NOT_SUPPORTED;
  double value = 0;
  ValueType type = kUint;
  double scale = 1;
};

Answer AnswerFrom(const gpuward_reading& reading, ValueType type, double scale = 1) {
  return {reading.status, reading.value, type, scale};
}

Answer AnswerFrom(std::optional<double> value, ValueType type, double scale = 1) {
  return value ? Answer{GPUWARD_OK, *value, type, scale} : Answer{};
}

std::optional<double> CountOf(const gpuward_device& gpu, unsigned scope, PortCounter counter) {
  if (scope != kAllLinks) return library::ReadPortCounter(gpu, scope, counter);
  std::optional<double> sum;
  for (const unsigned port : LinkPortsOf(gpu).numbers) {
    if (const auto count = library::ReadPortCounter(gpu, port, counter))
      sum = sum.value_or(0) + *count;
  }
  return sum;
}

/// Reads a field of a port that the GPU has.
Answer ReadPortField(const gpuward_device& gpu, Field field, unsigned port) {
  switch (field) {
    case kPortCrcDataErrors:
      return AnswerFrom(CountOf(gpu, port, PortCounter::kCrcDataErrors), kUint64);
    case Field::kLinkBitErrorRatio: {
      const auto ratio = CountOf(gpu, port, PortCounter::kBitErrorRatio);
      if (!ratio) return {};
      const auto [mantissa, exponent] = SplitErrorRatio(*ratio);
      return AnswerFrom(mantissa << kRatioMantissaShift | exponent, kUint64);
    }
    case Field::kLinkState: {
      const std::optional<bool> is_up = IsLinkUp(gpu, port);
      return is_up ? AnswerFrom(*is_up ? kLinkActive : kLinkInactive, kUint) : Answer{};
    }
    case Field::kLinkSpeed:
      return IsLinkUp(gpu, port) == true ? AnswerFrom(ValueOf(gpu, kLinkSpeed), kUint, kMega)
                                         : Answer{};
    default:
      return {};
  }
}

Answer ReadLocationField(const gpuward_device& gpu, unsigned offset) {
  const auto counter = static_cast<EccCounter>(offset / kLocationFieldsInRun);
  const unsigned position = offset % kLocationFieldsInRun;
  const bool is_cbu = position == kLocationFieldsInRun - 1;
  const auto error = is_cbu ? EccError::kUncorrected : static_cast<EccError>(position % 2);
  const auto location = is_cbu ? MemoryLocation::kCbu : static_cast<MemoryLocation>(position / 2);
  return AnswerFrom(ErrorsAt(gpu, error, counter, location), kUint64);
}

std::optional<Answer> ReadFromTable(std::span<const GpuField> table, const gpuward_device& gpu,
                                    unsigned number, unsigned scope) {
  for (const GpuField& row : table) {
    if (row.number == number && (row.scope == kAnyScope || row.scope == scope))
      return AnswerFrom(row.quantity.ReadFrom(gpu), row.type, row.scale);
  }
  return std::nullopt;
}

Answer ReadLinkField(const gpuward_device& gpu, unsigned number, unsigned scope) {
  if (const auto answer = ReadFromTable(kLinkFields, gpu, number, scope)) return *answer;
  const LinkPorts ports = LinkPortsOf(gpu);
  if (ports.status != GPUWARD_OK) return {ports.status};
  if (number == kSwitchLinksField) return AnswerFrom(SwitchLinksOf(gpu), kUint);
  for (const PortFieldRun& run : kPortFieldRuns) {
    if (number - run.number >= kPortsInRun) continue;
    scope = run.first_port + number - run.number;
    number = std::to_underlying(run.scoped);
    break;
  }
  const auto* row = std::ranges::find(kPortFields, number, &PortField::number);
  if (row != kPortFields.end())
    return AnswerFrom(CountOf(gpu, scope, row->counter), kUint64, row->scale);
  return ports.Contains(scope) ? ReadPortField(gpu, static_cast<Field>(number), scope) : Answer{};
}

Answer ReadField(const gpuward_device& gpu, Field field, unsigned scope) {
  const unsigned number = std::to_underlying(field);
  if (const auto answer = ReadFromTable(kGpuFields, gpu, number, scope)) return *answer;
  if (number - kFirstLocationField < 2 * kLocationFieldsInRun)
    return ReadLocationField(gpu, number - kFirstLocationField);
  return IsNvidia(gpu) ? ReadLinkField(gpu, number, scope) : Answer{};
}

Return WriteAnswer(const Answer& answer, Value& out) {
  const gpuward_reading reading{answer.status, answer.value, 0};
  if (answer.type == kUint64) return WriteReading(reading, &out.u64, answer.scale);
  return answer.type == kInt ? WriteReading(reading, &out.i32, answer.scale)
                             : WriteReading(reading, &out.u32, answer.scale);
}

}  // namespace

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  if (fields == nullptr || count < 0) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    const auto time = static_cast<long long>(ReadTimeOf(d));
    // Callers choose the numbers by the driver's version, which the front reports as it is.
    const FieldNumbering numbering(IsNvidia(d) ? gpuward_text(&d, "driver_version") : "");
    for (FieldValue& field : std::span(fields, count)) {
      const Answer answer = ReadField(d, numbering.FromDriver(field.field), field.scope);
      field = {field.field, field.scope, 0, 0, answer.type, {}, {}};
      field.status = WriteAnswer(answer, field.value);
      if (field.status == Return::kSuccess) field.timestamp = time;
    }
    return Return::kSuccess;
  });
}

}  // namespace gpuward::nvml
