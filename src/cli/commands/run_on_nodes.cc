#include "cli/commands/run_on_nodes.h"

#include "api/commands.h"
#include "cli/render/receipts.h"

namespace gpuward::cli {

Result<CommandOutcomes> RunOnEachNode(NodeSource& source, const Command& command) {
  std::vector<Receipt> receipts(TRY(source.SelectNodes()), {.command = command});
  const auto visit = [&](NodeClient& client, std::size_t position) -> Result<NodeResult> {
    const Receipt& receipt = receipts[position] = TRY(client.Run(command));
    NodeResult result{receipt.node, {}, api::ReceiptJson(receipt)};
    if (const Result<> done = CheckReceipt(receipt, source.IsFleet()); !done)
      result.error = done.error();
    return result;
  };
  std::vector<NodeResult> results = source.ForEachNode(visit, false);
  return CommandOutcomes{std::move(receipts), std::move(results)};
}

}  // namespace gpuward::cli
