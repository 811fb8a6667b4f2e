#include "config/fleet_access.h"

#include "base/formats/text_file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "config/directories.h"

namespace gpuward::config {

Result<FleetAccess> FindFleetAccess(const Config& config) {
  const std::string state = StateDirectory(config);
  FleetAccess access{config.server, GetEnvironmentVariable("GPUWARD_TOKEN").value_or(""), ""};
  if (access.servers.empty()) {
    TRY(CheckVariableNotEmpty("GPUWARD_SERVER"));
    access.servers = Trim(ReadTextFile(state + kServerUrlFile).value_or(""));
  }
  if (access.servers.empty())
    return BadInput("no fleet server is named",
                    "name one with --server, or start one with `gpuward server`");
  if (!config.ca_file.empty()) access.authorities = TRY(ReadTextFile(config.ca_file));

  if (!config.token_file.empty()) {
    access.token = TRY(ReadTextFile(config.token_file));
  } else if (access.token.empty() && Exists(state + kAdminTokenFile)) {
    TRY(CheckVariableNotEmpty("GPUWARD_TOKEN"));
    TRY(CheckVariableNotEmpty("GPUWARD_TOKEN_FILE"));
    access.token = TRY(ReadTextFile(state + kAdminTokenFile));
  } else if (access.token.empty()) {
    return BadInput("there is no token for the server",
                    "give one with --token-file or in GPUWARD_TOKEN");
  }
  access.token = std::string(Trim(access.token));
  if (!CheckNoHiddenSpace(access.token))
    return BadInput("the token has a no-break or zero-width space", "copy the token again");
  return access;
}

}  // namespace gpuward::config
