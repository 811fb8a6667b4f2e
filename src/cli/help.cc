#include "cli/help.h"

#include "base/text/strings.h"

namespace gpuward::cli {

void GroupCommandsByTask(CLI::App& root) {
  // The man pages and completions recognise a heading by its first word.
  for (const auto& [heading, names] :
       {std::pair("Commands to watch GPUs", "list ps watch top topology explain"),
        {"Commands to measure use", "stats run job usage"},
        {"Commands to find faults", "health diag events card doctor"},
        {"Commands to change GPUs", "set clear-ecc reset repair mig detach attach audit"},
        {"Commands to run a fleet", "server nodes notify token join"},
        {"Commands for schedulers", "batch kube"},
        {"Commands to set up a node", "agent config compat sim"}}) {
    for (const std::string_view name : Split(names, ' '))
      root.get_subcommand(std::string(name))->group(heading);
  }
}

std::vector<std::string_view> CommandExamples() {
  return {
      "gpuward",
      "gpuward --simulate h100",
      "gpuward run -- python train.py",
      "gpuward set --gpu 0-3 --power-limit 300W",
      "gpuward list --gpu 0 --json",
      "gpuward list --node 'gpu[01-16]'",
      "gpuward ps --mine",
      "gpuward ps --idle 1h --node all",
      "gpuward watch --csv --metrics power_watts,memory_used_bytes --count 60",
      "gpuward top",
      "gpuward top --node all",
      "gpuward topology --gpu 0-3",
      "gpuward explain power_watts",
      "gpuward stats --since 2h --gpu 0",
      "gpuward run --gpus 2 --wait -- python train.py",
      "gpuward run --html report.html -- python train.py",
      "gpuward job start train --gpu 0-1 --name 'first try'",
      "gpuward job stop train",
      "gpuward job show train --html > report.html",
      "gpuward job list --since 24h",
      "gpuward job list --node all --since 30d --sort waste",
      "gpuward job show 4711 --node all",
      "gpuward usage --since 7d",
      "gpuward usage --node all --month 2026-12 --by account,model --csv",
      "gpuward health",
      "gpuward health --verbose",
      "gpuward health --node all",
      "gpuward health clear --gpu 2",
      "gpuward health accept",
      "gpuward diag",
      "gpuward diag --level standard --node 'gpu[01-16]' --html accepted.html",
      "gpuward diag --gpu 2 --only memory --verbose",
      "gpuward diag history --since 30d --gpu 2",
      "gpuward diag show 5f3a9c1e7b2d4086 --html gpu2.html",
      "gpuward events --since 1h --follow",
      "gpuward card GPU-8f6b2c1d",
      "gpuward card 1652823055142 --bundle return.txt",
      "gpuward doctor",
      "gpuward doctor --capture node.yaml",
      "gpuward set --node 'gpu[01-16]' --gpu all --ecc on --dry-run",
      "gpuward clear-ecc --gpu 0 --volatile",
      "gpuward reset --gpu 2",
      "gpuward repair --gpu 2",
      "gpuward repair --node gpu07 --gpu 2 --remedy reboot --no-wait",
      "gpuward repair list --node all",
      "gpuward repair cancel --gpu 2",
      "gpuward repair breaker",
      "gpuward repair breaker --reset",
      "gpuward mig profiles --gpu 0",
      "gpuward mig create --gpu 0 3g.40gb 1g.10gb",
      "gpuward mig delete --gpu 0",
      "gpuward detach",
      "gpuward attach",
      "gpuward audit --since 24h --gpu 0",
      "gpuward nodes --state up --free 4",
      "gpuward nodes diff --node 'gpu[01-16]'",
      "gpuward nodes declare 'gpu[01-16]' --gpus 8",
      "gpuward nodes drain gpu07 --reason 'replacing a fan'",
      "gpuward nodes resume gpu07",
      "gpuward nodes revoke gpu07",
      "gpuward nodes remove gpu07",
      "gpuward notify add ops --url-file slack.url --format slack",
      "gpuward notify list",
      "gpuward notify test ops",
      "gpuward notify remove ops",
      "gpuward token create ada --role operator",
      "gpuward token create --role join --reusable --hosts 'gpu[01-16]' > join.token",
      "gpuward token list",
      "gpuward token revoke ada",
      "gpuward join --server fleet.example.org --token-file join.token",
      "gpuward batch prolog --compute-mode exclusive_process",
      "gpuward batch epilog --kill",
      "gpuward batch healthcheck --drain-on warning",
      "gpuward batch gres > gres.conf",
      "gpuward config check /etc/gpuward/config.yaml",
      "gpuward compat -- nvidia-smi -L",
  };
}

}  // namespace gpuward::cli
