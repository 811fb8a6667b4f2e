#include "server/startup.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/system/process.h"
#include "base/system/random.h"
#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "config/directories.h"
#include "net/http/server.h"
#include "net/tls/acceptor.h"
#include "server/auth/authority.h"
#include "server/backup/file_swap.h"
#include "server/cards/fault_feed.h"
#include "server/live_environment.h"
#include "server/nodes/job_verdicts.h"
#include "server/notifications/fleet_notifications.h"
#include "server/records/database_location.h"
#include "server/repair/breaker.h"
#include "server/routes/routes.h"
#include "store/sqlite.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kOwnCertificatePeriod = 24h;
constexpr auto kClockCheckPeriod = 2s;

/// The server's connections to its database.
struct Databases {
  std::shared_ptr<FleetStore> requests;
  // The next two are null with SQLite, which has one writer and no other replica.
  std::shared_ptr<FleetStore> registry_sync = {};
  std::unique_ptr<store::PostgresDatabase> replica_listener = {};
  Fd lock = {};               // Keeps a second server off the SQLite file.
  std::string location = {};  // The URL, or the SQLite file's path.
};

Result<Databases> OpenDatabases(const ServerOptions& options, const std::string& directory) {
  const auto [url, path] =
      TRY(LocateDatabase(options.database, options.database_in_arguments, directory));
  if (!url.empty()) {
    return Databases{
        std::make_shared<FleetStore>(TRY(store::PostgresDatabase::Open(url, FleetSchema()))),
        std::make_shared<FleetStore>(TRY(store::PostgresDatabase::Open(url, FleetSchema()))),
        TRY(store::PostgresDatabase::Open(url, FleetSchema())), Fd(), url};
  }
  Fd lock;
  if (!options.new_admin_token)
    lock =
        TRY(backup::LockAndFinishSwap(path, "for several replicas, use --database postgresql://…"));
  TRY(backup::CheckNoSwapIsPending(path));
  auto file = TRY(store::SqliteDatabase::Open(path, FleetSchema()));
  TRY(file->MakeWritable());
  return Databases{.requests = std::make_shared<FleetStore>(std::move(file)),
                   .lock = std::move(lock),
                   .location = path};
}

/// Leaves an identical file alone, so that the server can restart on a full disk.
Result<> WriteIfChanged(const std::string& path, const std::string& text) {
  return ReadFile(path, text.size() + 1) == text ? Result<>() : ReplaceFile(path, text, 0644);
}

Result<net::TlsContext> MakeTlsContext(const ServerOptions& options,
                                       const net::CertificateAuthority& authority) {
  std::vector<std::string> names = net::OwnAddresses();
  names.emplace_back("localhost");
  if (const std::string host = Lower(HostName()); IsNodeName(host)) names.push_back(host);
  for (const std::string& name : options.names) {
    if (!IsNodeName(Lower(name)) && !net::IsNumericAddress(name))
      return BadInput("--name: " + Quoted(name) + " is neither a host name nor an address");
    names.push_back(name);
  }
  net::TlsContext::ServerSettings server{
      TRY(authority.IssueForServer(names)), authority.Pem(), {}, std::string(wire::kFleetProtocol)};
  if (!options.certificate.empty())
    server.site = TRY(ReadCredentials(options.certificate, options.key));
  Result<net::TlsContext> context = net::TlsContext::For(server);
  if (!context)
    return BadInput(
        fmt::format("{} or {}: {}", options.certificate, options.key, context.error().message));
  return context;
}

/// Creates the token `admin` at the fleet's first start, or if `replace` is set. The transaction
/// commits only after the token's file has been written.
Result<> MakeAdminToken(FleetStore& database, const net::CertificateAuthority& authority,
                        const std::string& path, bool replace) {
  return database.Sql().Transact(true, [&]() -> Result<> {
    if (!TRY(database.ClaimFirstStart()) && !replace) return {};
    TRY(ReplaceFile(path, TRY(ReplaceAdminToken(database, authority)) + '\n', 0600));
    LogInfo("the token {} is in {}", kAdminTokenName, path);
    return {};
  });
}

Result<std::chrono::nanoseconds> ParseDurationFlag(std::string_view flag, const std::string& text,
                                                   std::chrono::seconds min,
                                                   std::chrono::seconds max) {
  const auto duration = ParseDuration(text).value_or(0s);
  if (duration >= min && duration <= max) return duration;
  return BadInput(fmt::format("{}: {} is not a duration from {} s to {} s", flag, Quoted(text),
                              min.count(), max.count()));
}

Result<RecordLimits> RecordLimitsOf(const ServerOptions& options) {
  constexpr double kMinBytes = 1 << 20;
  constexpr double kMaxBytes = 1e18;
  const auto keep_for = ParseDuration(options.keep_records).value_or(0s);
  if (keep_for < 24h || keep_for > 3650 * 24h)
    return BadInput("--keep-records: " + Quoted(options.keep_records) +
                    " is not a duration from 1d to 3650d");
  const Result<Quantity> size = ParseQuantity(options.max_records_size);
  if (!size || (!size->unit.empty() && size->unit != "bytes") || size->value < kMinBytes ||
      size->value > kMaxBytes) {
    return BadInput("--max-records-size: " + Quoted(options.max_records_size) +
                        " is not a size of at least 1MiB",
                    "write it like 50GiB");
  }
  return RecordLimits{std::chrono::ceil<std::chrono::days>(keep_for),
                      static_cast<std::int64_t>(size->value)};
}

Result<BreakerLimits> BreakerLimitsOf(const ServerOptions& options) {
  return BreakerLimits{TRY(NodeCount::Parse("--max-repairs", options.max_repairs, 1)),
                       TRY(NodeCount::Parse("--stop-repairs-at", options.stop_repairs_at, 3)),
                       TRY(ParseDurationFlag("--repair-delay", options.repair_delay, 1s, 5min))};
}

Result<net::TcpListener> Listen(const std::string& text) {
  const auto address = config::ParseListen(text);
  if (!address || !*address)
    return BadInput("--listen: " + Quoted(text) + " is not an address and port",
                    "write it like :9491 (every interface) or 10.0.0.1:9491");
  Result<net::TcpListener> listener = net::ListenTcp((*address)->host, (*address)->port);
  if (listener) listener->url.replace(0, 4, "https");
  return listener;
}

Result<> Serve(const ServerOptions& options, Databases databases,
               const net::CertificateAuthority& authority, const ConnectionSettings& settings,
               const RecordLimits& record_limits, const BreakerLimits& breaker_limits,
               const config::Config& config) {
  const std::string state = config::StateDirectory(config);
  Prices prices = config.policy.prices;
  WallTime certified_at = std::chrono::system_clock::now();
  const net::TlsContext context = TRY(MakeTlsContext(options, authority));
  net::TcpListener listener = TRY(Listen(options.listen));
  TRY(WriteIfChanged(state + config::kServerUrlFile, listener.url + '\n'));

  net::EventLoop loop;
  NodeRegistry registry(RandomHex(8), std::chrono::system_clock::now());
  registry.Apply(TRY(databases.requests->NodesChangedAfter(0, registry.ReplicaId())));
  if (databases.registry_sync) {
    for (const auto& [replica, beats] :
         TRY(databases.registry_sync->Heartbeat(registry.ReplicaId())))
      registry.Replicas().alive.insert(replica);
  }
  DatabaseWorker database_worker(loop, databases.requests);
  DatabaseWorker sync_worker(loop, databases.registry_sync);
  std::optional<NodeConnections> connections;
  RegistrySync registry_sync(loop, registry,
                             databases.registry_sync ? sync_worker : database_worker,
                             databases.registry_sync != nullptr,
                             [&](const std::string& name) { connections->OnNodeChanged(name); });
  std::optional<ReplicaRelay> relay;
  RecordService records(loop, databases.location, databases.registry_sync != nullptr,
                        record_limits);
  LiveEnvironment environment(loop, registry_sync, database_worker, records, authority, relay);
  connections.emplace(registry, environment, settings);
  relay.emplace(loop, registry, *connections, database_worker,
                std::move(databases.replica_listener));
  CardFaultFeed card_faults(loop, records, registry, *connections);
  JobVerdictFeed job_verdicts(loop, registry, *connections, settings.report_interval);
  FleetNotifications notifications(loop, registry, database_worker,
                                   {databases.registry_sync != nullptr, settings.report_interval,
                                    state + kNotificationWarningsFile, config.sysroot});
  RepairBreaker breaker(
      loop, registry, registry_sync, database_worker, *connections, breaker_limits,
      [&](const std::string& key, const std::string& message, const std::string& action) {
        LogWarning("{}; {}", message, action);
        notifications.Notifier().Announce(key, message, action);
      });
  LoginThrottle login_throttle;
  net::BackgroundQueue rendering(loop);
  const RouteServices services{registry,
                               registry_sync,
                               *relay,
                               database_worker,
                               login_throttle,
                               rendering,
                               authority,
                               settings.certificate_life,
                               records,
                               prices,
                               notifications.Notifier(),
                               breaker};

  net::HttpServer http(
      loop, Fd(),
      {.answer = [&](const net::HttpRequest& request) { return HandleRequest(request, services); },
       .refuse = [](auto... problem) { return api::ProblemResponse(problem...); }});
  net::TlsAcceptor acceptor(loop, std::move(listener.socket), context, [&](net::TlsSocket socket) {
    std::string address = net::PeerAddress(socket.Descriptor());
    if (socket.Protocol() == wire::kFleetProtocol) {
      std::optional<net::PeerIdentity> node = socket.Peer();
      connections->Accept(std::move(node), std::move(address),
                          net::TlsStream(loop, std::move(socket)));
    } else {
      http.Serve(net::TlsStream(loop, std::move(socket)), {.address = std::move(address)});
    }
  });
  const auto renew = [&] {
    certified_at = std::chrono::system_clock::now();
    const Result<net::TlsContext> next = MakeTlsContext(options, authority);
    if (next) acceptor.Use(*next);
    next ? LogInfo("reloaded the certificates")
         : LogWarning("keeping the old certificates: {}", MessageWithHint(next.error()));
  };
  // The certificate's age is measured on the wall clock, so that a certificate that was issued
  // while that clock was wrong is replaced as soon as the clock is corrected.
  net::Timer clock_check(loop, [&] {
    clock_check.After(kClockCheckPeriod);
    if (std::chrono::abs(std::chrono::system_clock::now() - certified_at) > kOwnCertificatePeriod)
      renew();
  });
  clock_check.After(kClockCheckPeriod);

  loop.OnSignal(SIGTERM, [&] { loop.Stop(); });
  loop.OnSignal(SIGINT, [&] { loop.Stop(); });
  loop.OnSignal(SIGCHLD, [] {
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  });
  loop.OnSignal(SIGHUP, [&] {
    const Result<config::Config> loaded = config::Load(options.flags);
    if (loaded) prices = loaded->policy.prices;
    if (!loaded) LogWarning("keeping the old prices: {}", MessageWithHint(loaded.error()));
    renew();
  });
  LogInfo("server {} runs with PID {}, serving {}, for up to {} connections", Version(), getpid(),
          listener.url, RaiseDescriptorLimit());
  loop.Run();
  LogInfo("stopping");
  return {};
}

}  // namespace

Result<ExitStatus> RunServer(const ServerOptions& options) {
  signal(SIGPIPE, SIG_IGN);
  const ConnectionSettings settings{
      TRY(ParseDurationFlag("--report-interval", options.report_interval, 1s, 10min)),
      std::chrono::floor<std::chrono::seconds>(
          TRY(ParseDurationFlag("--certificate-life", options.certificate_life, 4s, 3650 * 24h)))};
  const RecordLimits record_limits = TRY(RecordLimitsOf(options));
  const BreakerLimits breaker_limits = TRY(BreakerLimitsOf(options));
  const config::Config config = TRY(config::Load(options.flags));
  const std::string state = config::StateDirectory(config);
  const std::string directory = state + config::kServerDirectory;
  TRY(MakeDirectories(directory, 0755));
  Databases databases = TRY(OpenDatabases(options, directory));
  const net::CertificateAuthority authority =
      TRY(LoadAuthority(options.ca_certificate, options.ca_key, *databases.requests));
  TRY(WriteIfChanged(directory + "/ca.pem", authority.Pem()));
  TRY(MakeAdminToken(*databases.requests, authority, state + config::kAdminTokenFile,
                     options.new_admin_token));
  if (!options.new_admin_token)
    TRY(Serve(options, std::move(databases), authority, settings, record_limits, breaker_limits,
              config));
  return ExitStatus::kDone;
}

}  // namespace gpuward::server
