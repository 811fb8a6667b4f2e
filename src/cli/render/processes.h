// Renders the table of `gpuward ps`, and the facts about a process that `top` shows too. A function
// for one fact returns an empty string if the fact is not known.
#pragma once

#include <span>
#include <string>

#include "cli/render/process_command.h"
#include "cli/render/terminal.h"
#include "model/process_list.h"

namespace gpuward::cli {

/// Returns text such as "slurm 42, container 0123456789ab".
std::string OwnersOf(const Process& process);

std::string ShowAge(const Process& process, std::chrono::nanoseconds now);

/// Returns "busy", a time such as "3h 20m", or a lower bound such as ">3h 20m".
std::string ShowIdleTime(ProcessOnGpu entry);

/// Returns the command line as one text, which is not yet printable. If it is longer than `room`,
/// the program's directory is left out, so that the arguments are not the first thing to be cut.
std::string ShowCommand(const Process& process, const CommandLines& lines,
                        std::size_t room = SIZE_MAX);

/// Some of the processes of one node.
struct NodeProcesses {
  const Node* node;
  std::span<const ProcessOnGpu> processes;
};

/// `lines` is null for nodes of the fleet. The table then has the nodes' and the processes' names.
std::string RenderProcesses(std::span<const NodeProcesses> nodes, const CommandLines* lines,
                            const Terminal& terminal);

}  // namespace gpuward::cli
