// Holds each declared command's handler and the common options that it accepts. It parses the
// command line, and runs the handler either on this node or on the fleet. Use it from one thread.
#pragma once

#include <map>
#include <variant>

#include "base/command_parser.h"
#include "cli/command_line.h"

namespace gpuward::cli {

/// Which of the common options a command accepts.
struct AcceptedOptions {
  bool json = false;
  bool gpu = false;
  bool node = false;    ///< --node, together with the settings that reach the server.
  bool server = false;  ///< The settings that reach the server, without --node.
  /// The flags of the settings that apply when the command works on this node.
  std::string settings = {};
};

/// Marks a command that only another program can run. See `DelegatedCommand`.
struct Delegated {};

class CommandRegistry {
 public:
  using LocalCommand = std::function<Result<ExitStatus>()>;
  using Handler = std::variant<Delegated, LocalCommand, SourceCommand>;

  CommandRegistry(CLI::App& app, DelegateHandler delegate);

  /// Declares a subcommand of `parent`, with the common options that it accepts.
  CLI::App* Add(CLI::App& parent, const std::string& name, const std::string& help,
                const AcceptedOptions& accepted, Handler handler);
  /// Does the same for a command that CLI11 already knows.
  CLI::App* Register(CLI::App* command, const AcceptedOptions& accepted, Handler handler);

  /// Adds an option or a positional argument whose value becomes the query parameter `name`.
  CLI::Option* AddParameter(CLI::App* command, const std::string& flag, std::string_view name,
                            const std::string& help);
  /// Adds an option without a value, which sets the query parameter `name` to "true".
  CLI::Option* AddSwitch(CLI::App* command, const std::string& flag, std::string_view name,
                         const std::string& help);

  Result<ExitStatus> Run(const std::vector<std::string>& words);

 protected:
  // `Run` fills in the last three of these before it calls a handler.
  CommandParser parser_;
  CommandArguments arguments_;
  CommonOptions common_;
  ForwardedParameters parameters_;

 private:
  struct Registration {
    AcceptedOptions accepted;
    Handler handler;
  };

  Result<ExitStatus> Dispatch();
  /// Refuses this node's settings if the target is the fleet, and the server's settings otherwise.
  Result<> CheckSettings(const AcceptedOptions& accepted) const;

  DelegateHandler delegate_;
  std::map<const CLI::App*, Registration> commands_;
};

}  // namespace gpuward::cli
