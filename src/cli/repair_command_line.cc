#include "cli/repair_command_line.h"

#include <memory>

#include "cli/commands/repair/repair.h"

namespace gpuward::cli {

void DeclareRepairCommands(CommandRegistry& registry, CLI::App& root,
                           const AcceptedOptions& of_changes, const CommonOptions& common) {
  const auto options = std::make_shared<RepairOptions>();
  CLI::App& repair = *registry.Add(
      root, "repair", "Withdraw GPUs, reset or reboot once their jobs end, test and return them",
      of_changes,
      [&common, options](NodeSource& source) { return RepairGpus(source, common, *options); });
  repair.require_subcommand(0, 1);
  repair.add_option("--remedy", options->remedy, "What to do to the GPUs [what their faults need]")
      ->check(CLI::IsMember({"reset", "reboot"}));
  CLI::Option* dry_run =
      repair.add_flag("--dry-run", options->dry_run, "Show the plan, but change nothing");
  repair.add_flag("--skip-breaker", options->skip_breaker,
                  "Go ahead even if the fleet's breaker would hold the repair back");
  repair.add_flag("--no-wait", options->no_wait, "Exit as soon as the repair has started")
      ->excludes(dry_run);

  AcceptedOptions without_gpu = of_changes;
  without_gpu.gpu = false;
  registry.Add(repair, "list", "List each GPU's latest repair, and what it waits for", without_gpu,
               [&common](NodeSource& source) { return ListRepairs(source, common); });
  registry.Add(repair, "cancel", "Cancel the repairs of the GPUs that --gpu selects", of_changes,
               [&common](NodeSource& source) { return CancelRepairs(source, common); });

  CLI::App* breaker =
      registry.Add(repair, "breaker", "Show the fleet's limits on repair, and what they hold back",
                   {.json = true, .server = true}, Delegated());
  registry.AddSwitch(breaker, "--reset", "reset",
                     "Let repairs go on after many nodes have failed together");
}

}  // namespace gpuward::cli
