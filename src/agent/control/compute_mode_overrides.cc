#include "agent/control/compute_mode_overrides.h"

#include <fmt/core.h>

#include "base/text/strings.h"
#include "net/http/message.h"

namespace gpuward::agent {
namespace {

constexpr std::string_view kHeading = "gpuward lent modes 1\n";

}  // namespace

ComputeModeOverrides ParseLoans(std::string_view text) {
  ComputeModeOverrides loans;
  if (!text.starts_with(kHeading)) return loans;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = Split(line, '\t');
    if (const auto job = words.size() == 4 ? net::PercentDecoded(words[3]) : std::nullopt)
      loans[std::string(words[0])] = {std::string(words[1]), std::string(words[2]), *job};
  }
  return loans;
}

std::string LoansText(const ComputeModeOverrides& loans) {
  std::string text(kHeading);
  // A job's ID is any text that the caller chose.
  for (const auto& [uuid, loan] : loans) {
    text += fmt::format("{}\t{}\t{}\t{}\n", uuid, loan.before, loan.lent,
                        net::Parameter("", loan.job).substr(1));
  }
  return text;
}

}  // namespace gpuward::agent
