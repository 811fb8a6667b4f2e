// The routes, by the file that has them.
#pragma once

#include "server/routes/call.h"

namespace gpuward::server::routes {

// fleet.cc
Answering Nodes(const Call& call);
Answering OneNode(const Call& call);
Answering Summary(const Call& call);
Answering Map(const Call& call);
Answering Metrics(const Call& call);
Answering Targets(const Call& call);

// node.cc
Answering Gpus(const Call& call);
Answering NodeHealth(const Call& call);
Answering Topology(const Call& call);
Answering Events(const Call& call);

// commands.cc
Answering RunCommand(const Call& call);
Answering Audit(const Call& call);

// terms.cc
Answering Declare(const Call& call);
Answering Drain(const Call& call);
Answering Resume(const Call& call);
Answering Revoke(const Call& call);
Answering Remove(const Call& call);

// tokens.cc
Answering ListTokens(const Call& call);
Answering CreateToken(const Call& call);
Answering RevokeToken(const Call& call);
Answering Join(const Call& call);

}  // namespace gpuward::server::routes
