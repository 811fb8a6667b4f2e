#include "cli/command_line.h"

#include <map>

#include "api/fleet_shapes.h"
#include "base/command_parser.h"
#include "base/system/process.h"
#include "base/text/strings.h"

namespace gpuward::cli {
namespace {

using OnFleet = std::function<Result<ExitStatus>(const FleetCall&)>;

constexpr auto kSiblings = Words("agent", "kube", "server", "sim");

bool HoldsToken(std::string_view word) {
  const std::size_t start = word.find("gpuward_");
  return start != std::string_view::npos && api::PinIn(Trim(word.substr(start)));
}

/// A command that needs a running agent starts none. With --simulate it accepts only an agent that
/// simulates that scenario.
constexpr std::string_view kFlagsOfRunningAgent = "--config --runtime-dir --simulate";

/// Which of the shared options a command uses. It takes no other.
struct Uses {
  bool json = false;
  bool gpu = false;
  bool node = false;    ///< With the settings that reach the server.
  bool server = false;  ///< Those settings, without --node.
  /// The flags of the settings that it uses when it works on this node.
  std::string settings = {};
};

/// For a command that reads this node's GPUs, with an agent on demand if need be.
Uses Reading(bool also_of_fleet = false) {
  return {.json = true,
          .gpu = true,
          .node = also_of_fleet,
          .settings = std::string(config::kFlagsOfAnyAgent)};
}

/// For a command that asks this node's running agent.
Uses Asking(bool also_of_fleet = false) {
  return {.json = true,
          .gpu = true,
          .node = also_of_fleet,
          .settings = std::string(kFlagsOfRunningAgent)};
}

Uses WithSettings(Uses uses, std::string_view more) {
  uses.settings += fmt::format(" {}", more);
  return uses;
}

Uses WithoutGpu(Uses uses) {
  uses.gpu = false;
  return uses;
}

Uses WithoutJson(Uses uses) {
  uses.json = false;
  return uses;
}

/// Some commands' callers read a meaning of their own into the usual 1 and 2.
ExitStatus StatusOfFailure(const std::vector<std::string>& path, ExitStatus usual) {
  if (path[0] == "health" && (path.size() == 1 || usual != ExitStatus::kBadInput))
    return static_cast<ExitStatus>(3);
  if (path[0] == "run" && usual <= ExitStatus::kBadInput) return static_cast<ExitStatus>(125);
  return path[0] == "batch" && path.size() == 2 && path[1] != "gres" ? ExitStatus::kDone : usual;
}

class CommandLine {
 public:
  explicit CommandLine(OnFleet on_fleet) : on_fleet_(std::move(on_fleet)) {
    app_.set_version_flag("--version", "gpuward " + std::string(Version()));
    app_.require_subcommand(0, 1);
    DeclareViews();
    DeclareUse();
    DeclareHealth();
    DeclareControl();
    DeclareFleet();
    DeclareBatch();
    DeclareTools();
    // These are programs of their own, which parse their own arguments.
    app_.add_subcommand("agent", "Run the agent");
    app_.add_subcommand("kube", "Offer this node's GPUs to Kubernetes");
    app_.add_subcommand("server", "Run a fleet's server");
    app_.add_subcommand("sim", "Change a simulated node while it runs");
    // Set last, or each command would inherit it.
    app_.footer("These options are those of `gpuward list`. Each command's --help has its own.");
  }

  Result<ExitStatus> Run(const std::vector<std::string>& words) {
    arguments_ = parser_.Sort(words);
    Result<ExitStatus> outcome =
        std::ranges::any_of(words, HoldsToken)
            ? BadInput("an argument holds a token, which `ps` shows to everybody",
                       "put it in a file and name that with --token-file, or in GPUWARD_TOKEN")
            : Dispatch();
    if (!outcome && !arguments_.path.empty())
      outcome.error().exit_status = StatusOfFailure(arguments_.path, outcome.error().exit_status);
    return outcome;
  }

 private:
  using Deed = std::function<Result<ExitStatus>()>;

  struct Entry {
    Uses uses;
    Deed action;  ///< Null if another program carries the command out.
  };

  CLI::App* Add(CLI::App& parent, const std::string& name, const std::string& help,
                const Uses& uses, Deed action) {
    return Declare(parent.add_subcommand(name, help), uses, std::move(action));
  }

  CLI::App* Declare(CLI::App* command, const Uses& uses, Deed action) {
    if (uses.json) command->add_flag("--json", invocation_.json, "Print JSON");
    if (uses.gpu) {
      command
          ->add_option(
              "--gpu", invocation_.gpus,
              "Only these: 2, 0-3, nvidia:1, a UUID, a PCI address or ID, name:GLOB, visible")
          ->type_name("SELECTORS")
          ->allow_extra_args(false);
    }
    if (uses.node) {
      command
          ->add_option("--node", invocation_.nodes,
                       "These nodes of the fleet: gpu[01-16], a glob, all")
          ->type_name("HOSTS")
          ->allow_extra_args(false);
    }
    config::DeclareOptions(
        *command, invocation_.flags,
        fmt::format("{} {}", uses.settings,
                    uses.node || uses.server ? config::kFlagsToReachServer : ""));
    commands_[command] = {uses, std::move(action)};
    return command;
  }

  Result<ExitStatus> Dispatch() {
    const std::vector<std::string>& path = arguments_.path;
    if (!path.empty() && std::ranges::count(kSiblings, path.front()) > 0) {
      std::vector<std::string> command = arguments_.without_path;
      command.insert(command.begin(), BesideThisProgram("gpuward-" + path.front()));
      return Execute(command);
    }
    if (!TRY(parser_.Parse(arguments_))) return ExitStatus::kDone;
    const auto& [uses, action] = commands_.at(arguments_.command);
    const bool of_fleet = uses.node && MeansFleet(invocation_);
    if (uses.node && !uses.settings.empty()) TRY(CheckSettings(uses, of_fleet));
    if (action && !of_fleet) return action();
    // Whoever names a server means the fleet, and must not change this node instead.
    if (action && invocation_.nodes.empty()) {
      return BadInput("--server, --token-file and --ca-file are for the fleet",
                      "name its nodes with --node");
    }
    return on_fleet_(
        {path.empty() ? "list" : Join(path, " "), invocation_, period_, control_, given_, follow_});
  }

  /// A command that works on this node or on the fleet uses other settings for each.
  Result<> CheckSettings(const Uses& uses, bool of_fleet) const {
    std::string allowed(of_fleet ? config::kFlagsToReachServer : uses.settings);
    for (const CommandArguments::Option& given : arguments_.options) {
      if (config::OptionsNamed(given.flag).empty()) allowed += " " + given.flag;
    }
    return arguments_.AllowOnly(allowed, of_fleet ? "for nodes of the fleet" : "without --node");
  }

  /// An option or a positional that goes to the server or the agent as it is typed.
  CLI::Option* Pass(CLI::App* command, const std::string& flag, std::string_view name,
                    const std::string& help) {
    return command->add_option_function<std::string>(
        flag, [this, name](const std::string& text) { given_[name] = text; }, help);
  }

  void DeclareViews() {
    const auto list = [this] { return List(invocation_, all_); };
    for (CLI::App* command :
         {&app_, app_.add_subcommand(
                     "list", "Show the GPUs, their partitions and processes (the default)")}) {
      Declare(command, Reading(true), list)
          ->add_flag("--all", all_, "Show every row, even if they do not fit the terminal");
    }
    DeclareWatch(*Add(app_, "watch", "Show them again and again, as a table, CSV or JSON lines",
                      WithSettings(Reading(), "--interval"),
                      [this] { return Watch(invocation_, watch_); }));
    parser_.Advise(Add(app_, "top", "Show them live, with graphs, on the whole screen",
                       WithoutJson(WithSettings(Reading(true), "--interval")), nullptr),
                   "--json", "use `gpuward watch --json`");
  }

  void DeclareTools() {
    Add(app_, "topology", "Show how the GPUs are connected", Reading(),
        [this] { return Topology(invocation_); });
    CLI::App* explain =
        Add(app_, "explain", "Say what a metric means, how it is measured and why it is missing",
            Reading(), [this]() -> Result<ExitStatus> {
              if (!markdown_) return Explain(invocation_, topic_);
              TRY(arguments_.AllowOnly("--markdown", "with --markdown"));
              return ExplainInMarkdown();
            });
    CLI::Option* metric = explain->add_option(
        "metric", topic_,
        "A key or part of one, a collector, a Prometheus or DCGM name, or \"cores\"");
    explain->add_flag("--markdown", markdown_, "Print the reference page")->excludes(metric);

    const Uses checking = WithoutGpu(WithSettings(Reading(), config::kFlagsOfLastingAgent));
    Add(app_, "doctor", "Find faults in the set-up, and give their cures", checking,
        [this] { return Doctor(invocation_, capture_); })
        ->add_option("--capture", capture_,
                     "Also write the node there, with serials and names masked, for --simulate")
        ->type_name("FILE");
    Add(*app_.add_subcommand("config", "Work with the config file")->require_subcommand(1), "check",
        "Check it, and show what it means for this node", checking,
        [this] { return CheckConfig(invocation_); })
        ->add_option_function<std::string>(
            "file", [this](const std::string& file) { invocation_.flags["config"] = file; })
        ->excludes("--config");

    CLI::App* compat = parser_.AllowTrailingWords(
        Add(app_, "compat",
            "Run the command that follows with fronts for nvidia-smi, NVML, dcgmi and TORQUE",
            {.server = true, .settings = "--runtime-dir --sysroot"},
            [this] { return Compat(invocation_, arguments_.positionals, nvml_front_); }));
    compat
        ->add_flag_callback(
            "--nvml", [this] { nvml_front_ = NvmlFront::kAlways; },
            "Serve the NVML front even where there is a real NVML. Only for monitors")
        ->excludes(compat->add_flag_callback(
            "--no-nvml", [this] { nvml_front_ = NvmlFront::kNever; }, "Never serve it"));
  }

  void DeclareWatch(CLI::App& watch) {
    watch.add_option("--format", watch_.format, "[table]")
        ->check(CLI::IsMember({"table", "csv", "json"}));
    watch.add_flag_callback(
             "--csv", [this] { watch_.format = "csv"; }, "The same as --format csv")
        ->excludes("--format", "--json");
    watch.add_option("--count", watch_.count, "Stop after this many")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    watch
        .add_option("--metrics", watch_.metrics, "The columns: keys from `gpuward explain`, or all")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void DeclareSince(CLI::App& command, const std::string& usual) {
    command
        .add_option("--since", period_.since,
                    fmt::format("90s, 1h30m, \"2 hours\", 2026-12-25, 14:30 [{}]", usual))
        ->type_name("TIME");
  }

  void DeclarePeriod(CLI::App& command, const std::string& usual) {
    DeclareSince(command, usual);
    command.add_option("--until", period_.until, "Likewise [now]")->type_name("TIME");
  }

  void DeclareUse() {
    DeclarePeriod(
        *Add(app_, "stats", "Sum up a stretch of history: peak memory, utilization, energy",
             Reading(), [this] { return Stats(invocation_, period_); }),
        "10m");
    CLI::App* run = parser_.AllowTrailingWords(
        Add(app_, "run", "Run the command that follows, then report what it used of the GPUs",
            WithSettings(Reading(), "--interval"), [this] {
              run_.command = arguments_.positionals;
              return cli::Run(invocation_, run_);
            }));
    run->add_option("-o,--output", run_.output, "Write the report there, and not to stderr")
        ->type_name("FILE");
    run->add_option("--html", run_.html, "Also write it there as a web page, with plots")
        ->type_name("FILE");

    CLI::App& job =
        *app_.add_subcommand("job", "Account for a job's use of its GPUs")->require_subcommand(1);
    CLI::App* start = Add(job, "start", "Start one on the GPUs that --gpu names, and print its ID",
                          Asking(), [this] { return StartJob(invocation_, job_); });
    start->add_option("id", job_.id, "Any text but a scheduler's job ID [a new one]");
    parser_.AllowEmpty(start->add_option("--name", job_.name, "A description"));
    CLI::App* stop = Add(job, "stop", "Stop one, and report on it", WithoutGpu(Asking()),
                         [this] { return StopJob(invocation_, job_); });
    CLI::App* show = Add(job, "show", "Report on one, running or not", Asking(),
                         [this] { return ShowJob(invocation_, job_); });
    for (CLI::App* command : {stop, show}) {
      command->add_option("id", job_.id)->required();
      command->add_option("--user", job_.user, "Whose job it is [yours]")->type_name("NAME");
    }
    show->add_option("--run", job_.run, "Which of its runs [the last]");
    show->add_flag("--html", job_.html, "Print it as one web page, with plots");
    CLI::App* list = Add(job, "list", "List them, newest first", Asking(),
                         [this] { return ListJobs(invocation_, job_, period_); });
    DeclareSince(*list, "any");
    list->add_option("--limit", job_.limit, "At most this many, up to 1000 [50]");
  }

  void DeclareHealth() {
    CLI::App& health = *Add(app_, "health",
                            "Say what is wrong and what to do. Exits 0, 1, 2 or 3, as Nagios wants",
                            Reading(true), [this] { return ShowHealth(invocation_); });
    health.require_subcommand(0, 1);
    const auto decide = [this] { return DecideOnHealth(invocation_, control_); };
    Gives(Add(health, "clear", "Forget the GPUs' Xids and errors, the fatal ones too", Asking(true),
              decide),
          Action::kHealthClear);
    Gives(Add(health, "accept", "No longer expect the GPUs that are missing", Asking(true), decide),
          Action::kHealthAccept);
    CLI::App* events = Add(app_, "events", "List Xids and changes of health", Reading(true),
                           [this] { return Events(invocation_, period_, follow_); });
    DeclarePeriod(*events, "any");
    events->add_flag("-f,--follow", follow_, "Go on with each new one")->excludes("--until");
  }

  void Gives(CLI::App* command, Action action) {
    command->callback([this, action] { control_.instructions.push_back({action}); });
  }

  CLI::App* AddControl(CLI::App& parent, const std::string& name, const std::string& help,
                       const Uses& uses = Asking(true)) {
    CLI::App* command =
        Add(parent, name, help, uses, [this] { return Control(invocation_, control_); });
    command->add_flag("--dry-run", control_.dry_run,
                      "Check it and show the plan, but change nothing");
    command->add_flag("--force", control_.force, "Even if the GPU is in use");
    command
        ->add_option("--timeout", control_.timeout,
                     "Nothing is begun after it [30s; 2m for a reset or --mig]")
        ->type_name("DURATION");
    return command;
  }

  void DeclareControl() {
    CLI::App* set = AddControl(app_, "set", "Change settings of the GPUs that --gpu names");
    const auto setting = [&](const std::string& flag, Action action, const std::string& type,
                             const std::string& help) {
      set->add_option_function<std::string>(
             flag,
             [this, action](const std::string& text) {
               control_.instructions.push_back({action, text});
             },
             help)
          ->type_name(type);
    };
    setting("--compute-mode", Action::kComputeMode, "MODE",
            "default, exclusive_process or prohibited");
    setting("--power-limit", Action::kPowerLimit, "WATTS", "300W, or default");
    setting("--clocks", Action::kClocks, "RANGE", "The cores': 1410MHz, 900-1410MHz, or default");
    setting("--ecc", Action::kEcc, "on|off", "It takes effect at the next reset");
    setting("--persistence", Action::kPersistence, "on|off", "");
    setting("--mig", Action::kMig, "on|off", "");

    CLI::App* clear = AddControl(app_, "clear-ecc", "Set counts of ECC errors back to 0");
    const auto counts = [&](const std::string& which, const std::string& help) {
      return clear->add_flag_callback(
          "--" + which,
          [this, which] { control_.instructions.push_back({Action::kClearEcc, which}); }, help);
    };
    counts("volatile", "Those since the driver was loaded")
        ->excludes(counts("aggregate", "Those of the GPU's whole life"));
    Gives(AddControl(app_, "reset", "Reset GPUs"), Action::kReset);

    CLI::App& mig = *app_.add_subcommand("mig", "Work with MIG instances")->require_subcommand(1);
    AddControl(mig, "create", "Make instances on the GPUs that --gpu names")
        ->add_option_function<std::vector<std::string>>(
            "profiles",
            [this](const auto& names) {
              control_.instructions.push_back({Action::kMigCreate, Join(names, ",")});
            },
            "Such as 3g.40gb 1g.10gb")
        ->required();
    Gives(AddControl(mig, "delete", "Destroy the instances that --gpu names, or all of a GPU's"),
          Action::kMigDelete);
    Gives(AddControl(mig, "profiles", "List the profiles, and the room that there is for each"),
          Action::kMigProfiles);
    const Uses whole_node = WithoutGpu(Asking(true));
    Gives(AddControl(app_, "detach", "Have the agent let go of every driver, as for an upgrade",
                     whole_node),
          Action::kDetach);
    Gives(AddControl(app_, "attach", "Have it open them again", whole_node), Action::kAttach);

    CLI::App* audit = Add(app_, "audit", "List who asked for what change, and what became of it",
                          Asking(true), [this] { return Audit(invocation_, period_, given_); });
    DeclarePeriod(*audit, "any");
    Pass(audit, "--limit", "limit", "At most this many of the newest, up to 1000 [100]")
        ->type_name("N");
    Pass(audit, "--id", "id", "Only this command")->type_name("ID");
  }

  void DeclareFleet() {
    const Uses on_nodes{.json = true, .node = true};
    CLI::App* nodes =
        Add(app_, "nodes", "List the fleet's nodes", on_nodes, nullptr)->require_subcommand(0, 1);
    Pass(nodes, "--state", "state", "up, down, drained or unknown; several with commas")
        ->type_name("STATES");
    Pass(nodes, "--health", "health", "Of the worst GPU: ok, warning, failed, unresponsive or lost")
        ->type_name("STATES");
    Pass(nodes, "--model", "model", "With a GPU that has this in its name");
    Pass(nodes, "--free", "free", "With at least this many free GPUs")->type_name("N");
    const auto on_hosts = [&](const std::string& name, const std::string& help) {
      CLI::App* command = Add(*nodes, name, help, on_nodes, nullptr);
      Pass(command, "hosts", "hosts", "Such as gpu[01-16]. --node may give them instead")
          ->excludes("--node");
      return command;
    };
    CLI::App* declare = on_hosts("declare", "State how many GPUs nodes should have");
    Pass(declare, "--file", "file", "Take them from a TORQUE nodes file")
        ->type_name("FILE")
        ->excludes(Pass(declare, "--gpus", "gpus", "How many")->type_name("N"), "hosts", "--node");
    parser_.AllowEmpty(
        Pass(on_hosts("drain", "Mark nodes as out of service. They can still be changed"),
             "--reason", "reason", ""));
    on_hosts("resume", "Take that mark away");
    on_hosts("revoke", "Shut nodes out until they join again");
    on_hosts("remove", "Shut nodes out, and forget them");

    CLI::App& token =
        *app_.add_subcommand("token", "Work with the fleet's tokens")->require_subcommand(1);
    const Uses on_server{.json = true, .server = true};
    CLI::App* create = Add(token, "create", "Make one, and print it this once", on_server, nullptr);
    Pass(create, "name", "name", "What the audit log calls its holder [a new one]");
    Pass(create, "--role", "role", "viewer, operator or admin for a person; join for a node")
        ->type_name("ROLE")
        ->required();
    Pass(create, "--expires", "expires", "[never; for a join token, 1h]")->type_name("DURATION");
    Pass(create, "--hosts", "hosts",
         "The only nodes that may join with it, also to replace themselves")
        ->type_name("HOSTS");
    create
        ->add_flag_callback(
            "--reusable", [this] { given_["reusable"] = "true"; }, "Let those join again and again")
        ->needs("--hosts");
    Add(token, "list", "List them", on_server, nullptr);
    Pass(Add(token, "revoke", "Revoke one", on_server, nullptr), "name", "name", "")->required();
    Add(app_, "join", "Enrol this node with --server, by a join token in --token-file",
        WithSettings(on_server, "--runtime-dir --node-name"), nullptr);
  }

  void DeclareBatch() {
    CLI::App& batch =
        *app_.add_subcommand("batch", "Hooks for Slurm and TORQUE")->require_subcommand(1);
    const Uses quiet{.settings = std::string(kFlagsOfRunningAgent)};
    const auto hook = [&](const std::string& name, const std::string& help, const Uses& uses) {
      CLI::App* command = parser_.AllowTrailingWords(Add(batch, name, help, uses, [this, name] {
        batch_.arguments = arguments_.positionals;
        return RunHook(invocation_, name, batch_);
      }));
      command->add_option("--timeout", batch_.timeout, "Return by then, whatever happens [15s]")
          ->type_name("DURATION");
      command
          ->add_option("--drain-on", batch_.drain_on,
                       "The mildest health that drains the node [critical]")
          ->check(CLI::IsMember({"warning", "critical"}));
      command->add_option("--pbs-home", batch_.pbs_home, "[$PBS_HOME, else /var/spool/torque]")
          ->type_name("DIR");
      return command;
    };
    CLI::App* prolog =
        hook("prolog", "Open the job, and claim its GPUs", WithSettings(quiet, "--proc-root"));
    prolog->add_option("--gres-conf", batch_.gres_conf, "[beside slurm.conf]")->type_name("FILE");
    prolog->add_option("--compute-mode", batch_.compute_mode, "Of the job's GPUs, until it ends")
        ->type_name("MODE");
    prolog->add_flag("--job-chooses-mode", batch_.job_chooses_mode,
                     "Let the job's request overrule that");
    CLI::App* epilog =
        hook("epilog", "Close the job, look for leftover processes, and leave a report",
             WithoutGpu(Asking()));
    epilog->add_flag("--kill", batch_.kill, "Kill the job's leftover processes");
    epilog
        ->add_option("--report-dir", batch_.report_dir,
                     "[the job's directory; with TORQUE, the user's home]")
        ->type_name("DIR");
    epilog->add_flag("--no-report", batch_.no_report, "Leave no report")
        ->excludes("--report-dir", "--json");
    hook("healthcheck", "Drain a node that has a bad GPU, and resume it once it is well", quiet)
        ->add_option("--scheduler", batch_.scheduler, "[the one that is there]")
        ->check(CLI::IsMember({"slurm", "torque"}));
    Add(batch, "gres", "Print a gres.conf for this node", WithoutJson(Reading()),
        [this] { return PrintGres(invocation_); });
  }

  CLI::App app_{"Watches GPUs. Works with or without a running agent.", "gpuward"};
  CommandParser parser_{app_, {"gpuward --gpu 0"}};
  OnFleet on_fleet_;
  std::map<const CLI::App*, Entry> commands_;
  CommandArguments arguments_;
  ControlOptions control_;
  Given given_;
  Invocation invocation_;
  Period period_;
  JobOptions job_;
  RunOptions run_;
  BatchOptions batch_;
  bool follow_ = false;
  NvmlFront nvml_front_ = NvmlFront::kWhereMissing;
  WatchOptions watch_;
  std::string topic_;
  std::optional<std::string> capture_;
  bool all_ = false;
  bool markdown_ = false;
};

}  // namespace

bool MeansFleet(const Invocation& invocation) {
  const config::Flags& flags = invocation.flags;
  return !invocation.nodes.empty() || flags.contains("server") || flags.contains("token_file") ||
         flags.contains("ca_file");
}

Result<ExitStatus> RunCommandLine(const std::vector<std::string>& words, OnFleet on_fleet) {
  return CommandLine(std::move(on_fleet)).Run(words);
}

}  // namespace gpuward::cli
