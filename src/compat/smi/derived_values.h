// The values of the fields that are not simply one reading. These functions keep no state.
#pragma once

#include "compat/smi/subject.h"

namespace gpuward::compat::smi::derived {

/// For the fields that only Windows or IBM's POWER9 has.
FieldValue OtherPlatform(const Subject& subject);

FieldValue Timestamp(const Subject& subject);
FieldValue GpuCount(const Subject& subject);
FieldValue Index(const Subject& subject);
FieldValue Name(const Subject& subject);
FieldValue Uuid(const Subject& subject);
FieldValue MinorNumber(const Subject& subject);
FieldValue PciAddress(const Subject& subject);
FieldValue PciDomain(const Subject& subject);
FieldValue PciBus(const Subject& subject);
FieldValue PciDevice(const Subject& subject);
FieldValue PciDeviceId(const Subject& subject);
FieldValue ChassisSerial(const Subject& subject);

FieldValue ComputeMode(const Subject& subject);
FieldValue PendingMigMode(const Subject& subject);
FieldValue ClockEvents(const Subject& subject);
FieldValue Bar1Free(const Subject& subject);
FieldValue ProtectedMemoryFree(const Subject& subject);
FieldValue AveragePower(const Subject& subject);
FieldValue PowerManagement(const Subject& subject);
FieldValue ExtendedMemory(const Subject& subject);

// These give the volatile counts.
FieldValue DramCorrected(const Subject& subject);
FieldValue DramUncorrected(const Subject& subject);
FieldValue SramCorrected(const Subject& subject);
FieldValue SramUncorrected(const Subject& subject);

FieldValue ResetRequired(const Subject& subject);
FieldValue DrainRecommended(const Subject& subject);
FieldValue InactiveRemaps(const Subject& subject);
FieldValue RemapPendingCell(const Subject& subject);
FieldValue RemapFailedCell(const Subject& subject);
FieldValue FabricStatus(const Subject& subject);

// The subject of these functions is an item of a list.
FieldValue GpuInstanceId(const Subject& subject);
FieldValue ComputeInstanceId(const Subject& subject);
FieldValue InstanceSramErrors(const Subject& subject);
FieldValue ProcessId(const Subject& subject);
FieldValue ProcessKind(const Subject& subject);
FieldValue ProcessName(const Subject& subject);
FieldValue ProcessMemory(const Subject& subject);
FieldValue SupportedMemoryClock(const Subject& subject);
FieldValue SupportedCoreClock(const Subject& subject);
FieldValue PageAddress(const Subject& subject);
FieldValue PageTime(const Subject& subject);
FieldValue PageCause(const Subject& subject);
/// gpuward does not read the driver's accounting records, so this always gives the reason.
FieldValue AccountedValue(const Subject& subject);

}  // namespace gpuward::compat::smi::derived
