#include "server/startup.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/text_file.h"
#include "config/directories.h"
#include "net/http/server.h"
#include "net/tls/acceptor.h"
#include "server/auth/secret.h"
#include "server/routes/table.h"
#include "store/database.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kOwnCertificatePeriod = 24h;
constexpr auto kClockCheckPeriod = 2s;
constexpr const char* kAdminName = "admin";

struct Storage {
  std::shared_ptr<FleetStore> requests;
  // Null with SQLite, which has one writer and no other replica.
  std::shared_ptr<FleetStore> registry_sync = {};
  std::unique_ptr<store::Postgres> letters = {};
  Fd lock = {};
};

Result<Storage> OpenStorage(const Options& options, const std::string& directory) {
  const std::string& url = options.database;
  if (url.starts_with("postgresql://") || url.starts_with("postgres://")) {
    if (options.database_in_arguments && store::Postgres::HasPassword(url)) {
      return BadInput("--database: anybody could read a password there with ps",
                      "put it in ~/.pgpass or PGPASSWORD, or the whole URL in GPUWARD_DATABASE");
    }
    return Storage{std::make_shared<FleetStore>(TRY(store::Postgres::Open(url, TheSchema()))),
                   std::make_shared<FleetStore>(TRY(store::Postgres::Open(url, TheSchema()))),
                   TRY(store::Postgres::Open(url, TheSchema()))};
  }
  if (url.contains("://") || url.contains('='))
    return BadInput("--database: that is neither a file nor a postgresql:// URL");
  const std::string path = url.empty() ? directory + "/fleet.db" : url;
  Fd lock = TRY(Open(path + ".lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  if (!options.new_admin_token && flock(lock.Get(), LOCK_EX | LOCK_NB) != 0)
    return Fail("another server uses " + path,
                "for several replicas, use --database postgresql://…");
  auto database = TRY(store::Database::Open(path, TheSchema()));
  TRY(database->MakeWritable());
  return Storage{.requests = std::make_shared<FleetStore>(std::move(database)),
                 .lock = std::move(lock)};
}

/// Writes only what has changed, so that a full disk keeps no server from starting again.
Result<> Announce(const std::string& path, const std::string& text) {
  return ReadFile(path, text.size() + 1) == text ? Result<>() : ReplaceFile(path, text, 0644);
}

Result<net::Credentials> ReadCredentials(const std::string& certificate, const std::string& key) {
  return net::Credentials{TRY(ReadTextFile(certificate)), TRY(ReadTextFile(key))};
}

Result<net::Authority> LoadAuthority(const Options& options, FleetStore& records) {
  if (options.ca_certificate.empty())
    return net::Authority::Load(TRY(records.Authority(TRY(net::Authority::Found()))));
  Result<net::Authority> site =
      net::Authority::Load(TRY(ReadCredentials(options.ca_certificate, options.ca_key)));
  if (!site)
    return BadInput(
        fmt::format("{} or {}: {}", options.ca_certificate, options.ca_key, site.error().message));
  return site;
}

Result<net::TlsContext> MakeContext(const Options& options, const net::Authority& authority) {
  std::vector<std::string> names = net::OwnAddresses();
  names.emplace_back("localhost");
  if (const std::string host = Lower(HostName()); IsNodeName(host)) names.push_back(host);
  for (const std::string& name : options.names) {
    if (!IsNodeName(Lower(name)) && !net::IsNumericAddress(name))
      return BadInput("--name: " + Quoted(name) + " is no name or address");
    names.push_back(name);
  }
  net::TlsContext::Server server{
      TRY(authority.IssueForServer(names)), authority.Pem(), {}, std::string(wire::kLinkProtocol)};
  if (!options.certificate.empty())
    server.site = TRY(ReadCredentials(options.certificate, options.key));
  Result<net::TlsContext> context = net::TlsContext::For(server);
  if (!context)
    return BadInput(
        fmt::format("{} or {}: {}", options.certificate, options.key, context.error().message));
  return context;
}

/// At the first start, or if a new one is asked for. It is stored only once its file is written.
Result<> MakeAdminToken(FleetStore& records, const net::Authority& authority,
                        const std::string& path, bool anyway) {
  return records.Sql().Transact(true, [&]() -> Result<> {
    if (!TRY(records.ClaimFirstStart()) && !anyway) return {};
    const Secret secret = NewSecret(authority);
    const WallTime now = std::chrono::system_clock::now();
    TRY(records.RemoveToken(kAdminName));
    TRY(records.AddToken(secret.hash, {.name = kAdminName,
                                       .role = Role::kAdmin,
                                       .created = now,
                                       .creator = "server",
                                       .reusable = true}));
    TRY(records.Enter({"",
                       {.id = RandomHex(8),
                        .time = now,
                        .who = "server",
                        .instructions = {{Action::kTokenCreate, "admin (admin)"}}},
                       Outcome::kDone},
                      false));
    TRY(ReplaceFile(path, secret.text + '\n', 0600));
    LogInfo("the token {} is in {}", kAdminName, path);
    return {};
  });
}

Result<std::chrono::nanoseconds> Duration(std::string_view flag, const std::string& text,
                                          std::chrono::seconds least, std::chrono::seconds most) {
  const auto duration = ParseDuration(text).value_or(0s);
  if (duration >= least && duration <= most) return duration;
  return BadInput(fmt::format("{}: {} is not a duration from {} s to {} s", flag, Quoted(text),
                              least.count(), most.count()));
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

Result<> Serve(const Options& options, Storage storage, const net::Authority& authority,
               const ConnectionSettings& settings, const std::string& state) {
  WallTime certified_at = std::chrono::system_clock::now();
  const net::TlsContext context = TRY(MakeContext(options, authority));
  net::TcpListener listener = TRY(Listen(options.listen));
  TRY(Announce(state + config::kServerUrlFile, listener.url + '\n'));

  net::EventLoop loop;
  NodeRegistry registry(RandomHex(8), std::chrono::system_clock::now());
  registry.Apply(TRY(storage.requests->NodesAfter(0, registry.Replica())));
  if (storage.registry_sync) {
    for (const auto& [replica, beats] : TRY(storage.registry_sync->Beat(registry.Replica())))
      registry.TheLiveness().alive.insert(replica);
  }
  DatabaseWorker database_worker(loop, storage.requests);
  DatabaseWorker second(loop, storage.registry_sync);
  std::optional<NodeConnections> connections;
  RegistrySync registry_sync(loop, registry, storage.registry_sync ? second : database_worker,
                             storage.registry_sync != nullptr,
                             [&](const std::string& name) { connections->Review(name); });
  std::optional<Relay> relay;
  connections.emplace(loop, registry, registry_sync, database_worker, authority, settings,
                      [&](const NodeEntry& entry, const wire::NodeQuery& query, auto done) {
                        relay->AskElsewhere(entry, query, std::move(done));
                      });
  relay.emplace(loop, registry, *connections, database_worker, std::move(storage.letters));
  LoginThrottle login_throttle;
  net::BackgroundQueue rendering(loop);
  const Services services{registry,       registry_sync, *relay,    database_worker,
                          login_throttle, rendering,     authority, settings.certificate_life};

  net::HttpServer http(
      loop, Fd(),
      {.answer = [&](const net::Request& request) { return Answer(request, services); },
       .refuse = [](auto... problem) { return api::Problem(problem...); }});
  net::TlsAcceptor acceptor(loop, std::move(listener.socket), context, [&](net::TlsSocket socket) {
    if (socket.Protocol() == wire::kLinkProtocol) {
      connections->Admit(std::move(socket));
    } else {
      net::Peer peer{.address = net::PeerAddress(socket.Descriptor())};
      http.Serve(net::TlsStream(loop, std::move(socket)), std::move(peer));
    }
  });
  const auto renew = [&] {
    certified_at = std::chrono::system_clock::now();
    const Result<net::TlsContext> next = MakeContext(options, authority);
    if (next) acceptor.Use(*next);
    next ? LogInfo("reloaded the certificates")
         : LogWarning("keeping the old certificates: {}", OneLine(next.error()));
  };
  // By the wall clock, so that a certificate from a wrong one goes as soon as that is put right.
  net::Timer clock_check(loop, [&] {
    clock_check.After(kClockCheckPeriod);
    if (std::chrono::abs(std::chrono::system_clock::now() - certified_at) > kOwnCertificatePeriod)
      renew();
  });
  clock_check.After(kClockCheckPeriod);

  loop.OnSignal(SIGTERM, [&] { loop.Stop(); });
  loop.OnSignal(SIGINT, [&] { loop.Stop(); });
  loop.OnSignal(SIGHUP, renew);
  LogInfo("server {} runs with PID {}, serving {}, for up to {} connections", Version(), getpid(),
          listener.url, RaiseDescriptorLimit());
  loop.Run();
  LogInfo("stopping");
  return {};
}

}  // namespace

Result<ExitStatus> RunServer(const Options& options) {
  signal(SIGPIPE, SIG_IGN);
  const ConnectionSettings settings{
      TRY(Duration("--report-interval", options.report_interval, 1s, 10min)),
      std::chrono::floor<std::chrono::seconds>(
          TRY(Duration("--certificate-life", options.certificate_life, 4s, 3650 * 24h)))};
  const std::string state = config::StateDirectory(TRY(config::Load(options.flags)));
  const std::string directory = state + config::kServerDirectory;
  TRY(MakeDirectories(directory, 0755));
  Storage storage = TRY(OpenStorage(options, directory));
  const net::Authority authority = TRY(LoadAuthority(options, *storage.requests));
  TRY(Announce(directory + "/ca.pem", authority.Pem()));
  TRY(MakeAdminToken(*storage.requests, authority, state + config::kAdminTokenFile,
                     options.new_admin_token));
  if (!options.new_admin_token) TRY(Serve(options, std::move(storage), authority, settings, state));
  return ExitStatus::kDone;
}

}  // namespace gpuward::server
