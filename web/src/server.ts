// The entry point of the server's page.

import { button, h } from "./dom";
import { fleetFailures } from "./failures";
import { sentence } from "./format";
import { showAudit } from "./fleet/audit";
import { showJobs } from "./fleet/jobs";
import { nodeProcesses } from "./fleet/node_processes";
import { showUsage } from "./fleet/usage";
import { showCard } from "./fleet/card";
import { showDifferences } from "./fleet/differences";
import { showRepairs } from "./fleet/repairs";
import { showTests } from "./fleet/tests";
import { showFleet } from "./fleet/overview";
import { signInForm } from "./fleet/sign_in";
import { Frame, type NavLink } from "./frame";
import { type ApiClient, type Query, RequestError, apiClient } from "./http";
import { forgetAddresses } from "./navigation";
import { loadCatalogue } from "./tooltips";
import { showNode } from "./node/view";
import { storageItem } from "./theme";
import { noSuchView } from "./widgets";

const FLEET = { label: "Fleet", path: [] };

interface FleetView extends NavLink {
  show: (frame: Frame, get: ApiClient, id?: string) => void;
  /** Whether the view's path can be followed by the ID of a single item. */
  takesId?: true;
}

const VIEWS: FleetView[] = [
  { ...FLEET, show: showFleet },
  { label: "Jobs", path: ["jobs"], show: showJobs, takesId: true },
  { label: "Usage", path: ["usage"], show: showUsage },
  { label: "Cards", path: ["cards"], show: showCard, takesId: true },
  { label: "Tests", path: ["tests"], show: showTests, takesId: true },
  { label: "Repairs", path: ["repairs"], show: showRepairs },
  { label: "Differences", path: ["differences"], show: showDifferences },
  { label: "Audit log", path: ["audit"], show: showAudit },
];

const frame = new Frame("server");
// The token lasts as long as the tab, and is sent only by this page's own requests.
let token = storageItem(() => sessionStorage, "token");
let signInError = "";
let watching = new AbortController();

function watchFleet(): void {
  watching.abort();
  watching = new AbortController();
  if (token) frame.failures.watch(watching.signal, 5000, fleetFailures(signedIn("v1/", token)));
}

function setToken(next: string | null, why = ""): void {
  [token, signInError] = [next, why];
  storageItem(() => sessionStorage, "token", next);
  watchFleet();
  frame.reload();
}

/** Loads the page anew, so that no view keeps anything in memory for whoever signs in next. */
function signOut(): void {
  storageItem(() => sessionStorage, "token", null);
  forgetAddresses();
  document.body.replaceChildren();
  location.reload();
}

/** Returns a client that signs out if its token is refused, because the server limits failures. */
function signedIn(prefix: string, secret: string): ApiClient {
  return async <T>(route: string, parameters?: Query) => {
    try {
      return await apiClient(prefix, secret)<T>(route, parameters);
    } catch (error) {
      if (error instanceof RequestError && error.status === 401 && token === secret)
        setToken(null, sentence(error.message));
      throw error;
    }
  };
}

// Back can revive a page that the browser had frozen, together with its old token.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
loadCatalogue(apiClient("v1/"));
watchFleet();
frame.route(([view, name, ...rest]) => {
  frame.actions.replaceChildren(token ? button("Sign out", signOut) : h("span"));
  if (!token) {
    frame.setTitle("Sign in", false);
    frame.setLinks([], []);
    frame.main.append(signInForm(signInError, setToken));
    frame.main.querySelector("input")?.focus();
  } else if (view === "nodes" && name) {
    frame.setTitle(name, false);
    const get = signedIn(`v1/nodes/${encodeURIComponent(name)}/`, token);
    const fleet = signedIn("v1/", token);
    const remote = {
      showJobs: (id?: string) => showJobs(frame, fleet, id, name),
      processes: () => nodeProcesses(get, frame.signal),
    };
    showNode(frame, { get, base: [view, name], links: [FLEET], remote }, rest);
  } else {
    frame.setTitle(location.hostname, false);
    const chosen = VIEWS.find(({ path }) => path[0] === view);
    // A pod's ID has a slash, which a typed address does not escape.
    const id = name && [name, ...rest].join("/");
    frame.setLinks(VIEWS, view ? [view] : []);
    if (chosen && (!id || chosen.takesId)) chosen.show(frame, signedIn("v1/", token), id);
    else frame.main.append(noSuchView());
  }
});
