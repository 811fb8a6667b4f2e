// One request as a route sees it: its checked parameters, and what its caller may know.
#pragma once

#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/control/controller.h"
#include "agent/metrics/page.h"
#include "agent/recorder.h"
#include "agent/sampling/attention.h"
#include "agent/usage/process_table.h"
#include "api/arguments.h"
#include "config/config.h"
#include "net/http.h"
#include "snapshot/records.h"

namespace gpuward::agent {

/// `node` and `metrics` last until the route returns, and the rest as long as the agent.
struct RouteContext {
  const config::Config& config;
  const Node& node;
  bool first_round_done;
  MetricsPage& metrics;
  Sampler& sampler;
  Attention& attention;
  ProcessTable& processes;
  Recorder& recorder;
  Controller& controller;
  std::function<void()> leave;  ///< Ends an on-demand agent, once the response is out.
  std::function<void()> enrol;  ///< Has the agent look at its enrolment now.
};

using api::Outcome;
using api::Refusal;

/// Who is asking. It can be kept, and used on any thread.
struct Viewer {
  bool Sees(std::optional<std::uint32_t> owner) const { return sees_all || (uid && owner == uid); }
  /// Takes out what names a process that they may not see.
  void Redact(Event& event) const;
  void Redact(Summary& summary) const;

  /// Encoded for gpuward's own commands, and otherwise as `json` writes them.
  net::Response Present(const snapshot::Records& records,
                        const std::function<std::string()>& json) const;

  std::optional<std::uint32_t> uid;
  bool privileged;  ///< Root, or the agent's own user.
  bool sees_all;
  bool takes_records;
};

class Call : public api::Arguments {
 public:
  static Outcome<Call> Parse(const net::Request& request, const RouteContext& context,
                             std::string_view allowed);

  /// `gpu`, each of which names a GPU or a partition. Where it is left out, all.
  Outcome<std::vector<Selector>> Selectors() const;
  /// The UUIDs of the GPUs that it names, whole or in part. None where it is left out.
  Outcome<std::vector<std::string>> NamedGpus() const;
  /// The node with only those, and with the processes that the caller may see.
  Outcome<Node> SelectedNode() const;

  /// Refuses on an agent that stores nothing.
  Outcome<void> NeedRealAgent(std::string_view what) const;

  /// Answers with what `work` gives on the archive's thread.
  Outcome<> FromArchive(std::function<net::Response(Ledger&)> work) const;

  const net::Request& request;
  const RouteContext& context;
  Viewer viewer;
};

/// Answers an exchange with what `work` gives on the archive's thread.
void ReplyFromArchive(Archive& archive, std::shared_ptr<net::Exchange> exchange,
                      std::function<net::Response(Ledger&)> work);

}  // namespace gpuward::agent
