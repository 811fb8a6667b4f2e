// `card`, which prints a card's life from the server's records.

#include "cli/render/card.h"

#include "api/card_document.h"
#include "api/record_requests.h"
#include "base/text/strings.h"
#include "cli/commands/diag/report_page.h"
#include "cli/commands/fleet/commands.h"
#include "cli/source/fleet/fan_out.h"
#include "wire/records/card_records.h"

namespace gpuward::cli {

Result<ExitStatus> ShowCard(api::FleetClient& client, const DelegatedCommand& call) {
  const auto bundle = call.parameters.find("bundle");
  const bool wants_bundle = bundle != call.parameters.end();
  const bool prints_bundle = wants_bundle && bundle->second == "-";
  if (prints_bundle && call.common.json)
    return BadInput("--bundle - and --json cannot share stdout", "give --bundle a file");
  api::QueryParameters parameters{{"id", call.parameters.at("id")}};
  if (!call.common.nodes.empty()) {
    TRY(ParseHostLists(call.common.nodes));
    parameters.emplace_back("node", Join(call.common.nodes, ","));
  }
  const std::optional<CardLife> life = wire::DecodeCardLife(
      TRY(client.Call("GET", api::kCardRoute, parameters, api::kMaxReportTime)));
  if (!life) return Fail(ErrorCode::kBadAnswer, "the server's answer is damaged");

  if (wants_bundle) {
    const std::string text = CardBundle(*life, std::chrono::system_clock::now());
    if (prints_bundle) return Print(text);
    TRY(WritePage(bundle->second, text));
  }
  return Print(call.common.json ? api::CardJson(*life) : CardText(*life, Terminal::OfStdout()));
}

}  // namespace gpuward::cli
