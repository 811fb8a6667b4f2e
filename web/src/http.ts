// Asking the agent or the server, once or again and again.

const PATIENCE_MS = 8000;

export class Problem extends Error {
  constructor(
    message: string,
    /** 0 if there was no answer. */
    readonly status = 0,
  ) {
    super(message);
  }
}

export type Parameters = Record<string, string>;
export type Ask = <T>(route: string, parameters?: Parameters) => Promise<T>;

/** Routes are relative, so that the page works under a proxy's prefix. */
export function asker(prefix: string, token?: string): Ask {
  return async <T>(route: string, parameters: Parameters = {}) => {
    const query = new URLSearchParams(parameters).toString();
    let response: Response;
    let body: unknown;
    try {
      response = await fetch(prefix + route + (query && `?${query}`), {
        headers: token ? { Authorization: `Bearer ${token}` } : {},
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      body = await response.json();
    } catch {
      throw new Problem("it does not answer");
    }
    if (response.ok) return body as T;
    throw new Problem((body as { detail?: string }).detail ?? response.statusText, response.status);
  };
}

export interface Polling<T> {
  signal: AbortSignal;
  everyMs: number;
  ask: () => Promise<T>;
  show: (answer: T) => void;
  fail: (problem: Problem) => void;
}

/** Asks nothing while the tab is hidden, and shows nothing once the signal has come. */
export function poll<T>({ signal, everyMs, ask, show, fail }: Polling<T>): void {
  const turn = async () => {
    if (document.hidden) {
      document.addEventListener("visibilitychange", () => void turn(), { once: true, signal });
      return;
    }
    try {
      const answer = await ask();
      if (!signal.aborted) show(answer);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!signal.aborted) fail(error);
    }
    setTimeout(() => signal.aborted || void turn(), everyMs);
  };
  void turn();
}
