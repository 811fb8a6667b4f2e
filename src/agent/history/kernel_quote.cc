#include "agent/history/kernel_quote.h"

#include <algorithm>
#include <array>

#include "base/text/strings.h"

namespace gpuward::agent {
namespace {

// The drivers name a process at the end of a message, after one of these. A process can have any
// name, so nothing after the first of them is kept.
constexpr auto kIntroductions = std::to_array<std::string_view>(
    {" for process ", " in process ", " process ", " process:", " pid ", " pid=", " pid:", "(pid ",
     " name=", " comm=", " comm:", " comm ", " task ", " thread "});

// In these messages of Intel's drivers, only " in " comes before the name.
constexpr auto kHangs = std::to_array<std::string_view>({"gpu hang: ", "timedout job: "});

/// An Xid's detail is what follows "name=NAME,". If the name has a comma itself, the detail starts
/// with the rest of the name.
std::string_view WithoutRestOfName(std::string_view detail, const Event& event) {
  if (event.kind != EventKind::kXid || !event.process) return detail;
  const std::string_view name = event.process->name;
  if (!name.contains(',')) return detail;
  const std::string_view rest = Trim(name.substr(name.find(',') + 1));
  if (!detail.starts_with(rest)) return detail;
  const std::size_t comma = detail.find(',', rest.size());
  return comma == std::string_view::npos ? "" : Trim(detail.substr(comma + 1));
}

}  // namespace

std::string KernelQuoteOf(const Event& event) {
  if (event.kind != EventKind::kXid && event.kind != EventKind::kKernel) return {};
  const std::string text = " " + std::string(WithoutRestOfName(event.detail, event));
  const std::string lower = Lower(text);
  std::size_t end = std::string::npos;
  for (const std::string_view words : kIntroductions) end = std::min(end, lower.find(words));
  for (const std::string_view hang : kHangs)
    end = std::min(end, lower.find(" in ", lower.find(hang)));
  const std::string kept =
      text.substr(0, end) + (end == std::string::npos ? "" : " [process removed]");
  return std::string(Trim(kept));
}

}  // namespace gpuward::agent
