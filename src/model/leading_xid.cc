#include "model/leading_xid.h"

#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "model/xid.h"

namespace gpuward {
namespace {

/// The Xids that only tell what the driver did about another Xid, or that add a detail to it.
constexpr std::array kFollowOnXids{43, 45, 63, 154, 171, 172};

struct XidFinding {
  auto Rank() const { return std::pair(severity, !IsFollowOn()); }
  bool IsFollowOn() const { return std::ranges::count(kFollowOnXids, code) > 0; }

  int code;
  Health severity;
};

std::vector<XidFinding> XidFindingsOf(const Gpu& gpu) {
  constexpr std::string_view kPrefix = "xid_";
  std::vector<XidFinding> found;
  for (const std::vector<HealthReason>* findings : {&gpu.reasons, &gpu.notices}) {
    for (const HealthReason& finding : *findings) {
      if (!finding.code.starts_with(kPrefix)) continue;
      if (const auto code = ParseInteger(std::string_view(finding.code).substr(kPrefix.size())))
        found.push_back({static_cast<int>(*code), finding.severity});
    }
  }
  return found;
}

bool CanBeFatal(int code) {
  // Only their messages say whether these Xids are fatal.
  const bool depends_on_message = code == 154 || (code >= 144 && code <= 150);
  return depends_on_message || InfoOfXid(code).severity == Health::kFailed;
}

}  // namespace

int LeadingXid(const Gpu& gpu, int latest) {
  const std::vector<XidFinding> findings = XidFindingsOf(gpu);
  const auto own = std::ranges::find(findings, latest, &XidFinding::code);
  const XidFinding* worst = nullptr;
  for (const XidFinding& finding : findings) {
    if (worst == nullptr || finding.Rank() >= worst->Rank()) worst = &finding;
  }
  if (worst == nullptr) return latest;
  if (own != findings.end()) return own->Rank() < worst->Rank() ? worst->code : latest;
  // The finding of a cause expires a moment before that of its follow-on.
  return worst->IsFollowOn() && worst->severity < Health::kFailed ? latest : worst->code;
}

bool IsMendedXid(const Gpu& gpu, int code) {
  return CanBeFatal(code) && std::ranges::count(XidFindingsOf(gpu), code, &XidFinding::code) == 0;
}

}  // namespace gpuward
