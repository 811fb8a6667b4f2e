#include "compat/dcgmi/diag_results.h"

#include <algorithm>

#include "base/system/process.h"
#include "compat/dcgmi/output.h"
#include "control/diag_plan.h"
#include "model/catalogue/dcgm_health.h"

namespace gpuward::compat::dcgmi {
namespace {

void AddWarning(EntityResult& result, Grade grade, std::string message, DcgmError error) {
  // A script must not drain a node for what gpuward counts only as a warning.
  if (grade == Grade::kWarn) error.severity = ErrorSeverity::kMonitor;
  result.grade = std::max(result.grade, grade);
  result.warnings.push_back({std::move(message), error});
}

/// A run's tests speak for themselves, so an earlier failure counts only if the run lacks its test.
EntityResult GradeSystem(const Node& node, const ResolvedEntity& entity, HealthSystem system,
                         std::span<const DiagTest> tests_run) {
  const SystemHealth health = CheckSystem(node, entity.gpu, system);
  EntityResult result{&entity};
  if (health.checked) result.grade = Grade::kPass;
  for (const SystemFinding& finding : health.findings) {
    if (IsFindingOfTests(finding.code, tests_run)) continue;
    AddWarning(result, finding.severity == Health::kWarning ? Grade::kWarn : Grade::kFail,
               finding.message, ErrorForFinding(finding.code));
  }
  return result;
}

std::string Label(const DeviceDiagnosis& device, DiagTest test) {
  if (!device.IsPartition()) return std::string(EnumName(test));
  return fmt::format("{} on {}", EnumName(test), DisplayName(device));
}

std::string Describe(const DeviceDiagnosis& device, const TestResult& result) {
  std::string text = Label(device, result.test);
  if (result.verdict == Verdict::kNotTested) text += " could not be tested";
  text += ": " + result.message;
  if (result.verdict == Verdict::kPass && result.measured && result.unit != DiagUnit::kErrors)
    text += fmt::format(" ({})", FormatDiagValue(*result.measured, result.unit));
  return result.action.empty() ? text : fmt::format("{}: {}", text, result.action);
}

/// Returns the result that has to fail because the device was not fully tested, or null. Scripts
/// take `Skip` for no problem, so a GPU that has not been proved needs one `Fail`.
const TestResult* FirstUntested(const DeviceDiagnosis& device) {
  if (VerdictOf(device) != Verdict::kNotTested) return nullptr;
  return &*std::ranges::find(device.tests, Verdict::kNotTested, &TestResult::verdict);
}

/// Adds one result of a device. Returns false if the result is a `Skip`.
bool AddTestResult(EntityResult& into, const DeviceDiagnosis& device, const TestResult& result) {
  std::string text = Describe(device, result);
  if (result.verdict == Verdict::kNotTested && &result != FirstUntested(device)) {
    into.info.push_back(std::move(text));
    return false;
  }
  const Grade grade = result.verdict == Verdict::kWarning ? Grade::kWarn : Grade::kFail;
  // The health systems have usually given the findings of `health` already.
  const bool is_repeated = result.test == DiagTest::kHealth && grade <= into.grade;
  if (result.verdict == Verdict::kPass || is_repeated) {
    into.grade = std::max(into.grade, Grade::kPass);
    into.info.push_back(std::move(text));
  } else {
    AddWarning(into, grade, std::move(text), ErrorForResult(result));
  }
  return true;
}

void AddTestResults(EntityResult& into, const PlannedTest& planned,
                    std::span<const DeviceDiagnosis> devices) {
  const auto is_shown = [&](DiagTest test) { return std::ranges::count(planned.equals, test) > 0; };
  bool is_complete = true;
  for (const DeviceDiagnosis& device : devices) {
    for (const TestResult& result : device.tests) {
      if (is_shown(result.test) && !AddTestResult(into, device, result)) is_complete = false;
    }
    for (const SkippedTest& skipped : device.skipped) {
      if (is_shown(skipped.test))
        into.info.push_back(
            fmt::format("{} was skipped: {}", Label(device, skipped.test), skipped.reason));
    }
  }
  if (!is_complete && into.grade == Grade::kPass) into.grade = Grade::kSkip;
  if (!planned.skip_reason.empty()) into.info.push_back(planned.skip_reason);
}

/// Returns the entity's devices, with a verdict for every test that the run left out.
std::vector<DeviceDiagnosis> DiagnosesOf(const ResolvedEntity& entity,
                                         std::span<const DiagTest> tests,
                                         std::span<const DeviceDiagnosis> all) {
  const std::vector<std::string> uuids = DevicesOf(entity);
  std::vector<DeviceDiagnosis> own;
  std::ranges::copy_if(all, std::back_inserter(own), [&](const DeviceDiagnosis& device) {
    return device.gpu_uuid == entity.uuid || std::ranges::count(uuids, device.uuid) > 0;
  });
  if (own.empty()) own.push_back({.uuid = entity.uuid, .gpu_uuid = entity.uuid});
  for (DeviceDiagnosis& device : own)
    MarkUntested(device, tests, {.message = "the GPU is missing, or gives no readings"});
  return own;
}

}  // namespace

Grade GradedTest::Overall() const {
  Grade overall = Grade::kSkip;
  for (const EntityResult& result : results) overall = std::max(overall, result.grade);
  return overall;
}

std::string DcgmVersion() { return fmt::format("{} (gpuward {})", kAbsent, Version()); }

std::string DeviceIdOf(const ResolvedEntity& entity) {
  if (!entity.gpu || entity.gpu->identity.pci_id.empty()) return kAbsent;
  const std::string& id = entity.gpu->identity.pci_id;
  return id.substr(id.find(':') + 1);
}

std::vector<std::string> DevicesOf(const ResolvedEntity& entity) {
  if (!entity.gpu) return {};
  std::vector<std::string> uuids;
  for (const Partition& partition : entity.gpu->sample.partitions) {
    if (!entity.partition || partition.gpu_instance == entity.partition->gpu_instance)
      uuids.push_back(partition.uuid);
  }
  if (uuids.empty()) uuids.push_back(entity.uuid);
  return uuids;
}

DiagResults GradeRun(const DcgmTestPlan& plan, const Node& node,
                     std::span<const ResolvedEntity> entities,
                     std::span<const DeviceDiagnosis> devices) {
  const std::vector<DiagTest> tests_run = plan.TestsToRun();
  DiagResults results{
      .entities = entities, .is_passive = tests_run.empty(), .ignored = plan.ignored};
  for (const PlannedTest& planned : plan.tests)
    results.tests.push_back({planned.test->name, planned.test->category});
  for (const HealthSystem system : kAllValues<HealthSystem>)
    results.systems.push_back({EnumName(system), TestCategory::kDeployment});

  for (const ResolvedEntity& entity : entities) {
    if (entity.gpu != nullptr && results.driver_version.empty())
      results.driver_version = DriverVersionOf(node, entity.gpu->vendor);
    for (GradedTest& test : results.tests) test.results.push_back({&entity});

    EntityResult& software = results.tests.front().results.back();
    for (const HealthSystem system : kAllValues<HealthSystem>) {
      const EntityResult part = GradeSystem(node, entity, system, tests_run);
      software.grade = std::max(software.grade, part.grade);
      std::ranges::copy(part.warnings, std::back_inserter(software.warnings));
      results.systems[static_cast<std::size_t>(system)].results.push_back({&entity, part.grade});
    }
    const std::vector<DeviceDiagnosis> own = DiagnosesOf(entity, tests_run, devices);
    for (std::size_t i = 0; i < plan.tests.size(); ++i)
      AddTestResults(results.tests[i].results.back(), plan.tests[i], own);
  }
  return results;
}

ExitStatus ExitStatusOf(const DiagResults& results) {
  bool has_failed = false;
  bool must_isolate = false;
  for (const GradedTest& test : results.tests) {
    for (const EntityResult& result : test.results) {
      has_failed |= result.grade == Grade::kFail;
      must_isolate |= std::ranges::any_of(result.warnings, [](const DcgmWarning& warning) {
        return warning.error.severity == ErrorSeverity::kIsolate;
      });
    }
  }
  if (!has_failed) return ExitStatus::kDone;
  // The manual promises 226 for every failure at level 1.
  return static_cast<ExitStatus>(must_isolate && !results.is_passive
                                     ? DcgmStatus::kIsolateGpu
                                     : DcgmStatus::kDiagnosticFailed);
}

}  // namespace gpuward::compat::dcgmi
