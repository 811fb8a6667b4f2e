// The server's page.

import { button, h } from "./dom";
import { sentence } from "./format";
import { showAudit } from "./fleet/audit";
import { showFleet } from "./fleet/overview";
import { signInForm } from "./fleet/sign_in";
import { Frame } from "./frame";
import { type Ask, type Parameters, Problem, asker } from "./http";
import { fetchMeanings } from "./meanings";
import { showNode } from "./node/view";
import { stored } from "./theme";

const FLEET = { label: "Fleet", path: [] };

const frame = new Frame("server");
// It lasts as long as the tab, and is sent only by this page's own requests.
let token = stored(() => sessionStorage, "token");
let refusal = "";

function setToken(next: string | null, why = ""): void {
  [token, refusal] = [next, why];
  stored(() => sessionStorage, "token", next);
  frame.reload();
}

/** Signs out at once if the token is refused, because the server counts each try. */
function signedIn(prefix: string, secret: string): Ask {
  return async <T>(route: string, parameters?: Parameters) => {
    try {
      return await asker(prefix, secret)<T>(route, parameters);
    } catch (error) {
      if (error instanceof Problem && error.status === 401 && token === secret)
        setToken(null, sentence(error.message));
      throw error;
    }
  };
}

fetchMeanings(asker("v1/"));
frame.route(([view, name, ...rest]) => {
  frame.actions.replaceChildren(token ? button("Sign out", () => setToken(null)) : h("span"));
  if (!token) {
    frame.name("Sign in", false);
    frame.offer([], []);
    frame.main.append(signInForm(refusal, setToken));
    frame.main.querySelector("input")?.focus();
  } else if (view === "nodes" && name) {
    frame.name(name, false);
    const ask = signedIn(`v1/nodes/${encodeURIComponent(name)}/`, token);
    showNode(frame, { ask, base: [view, name], links: [FLEET] }, rest);
  } else {
    frame.name(location.hostname, false);
    frame.offer([FLEET, { label: "Audit log", path: ["audit"] }], view === "audit" ? [view] : []);
    (view === "audit" ? showAudit : showFleet)(frame, signedIn("v1/", token));
  }
});
