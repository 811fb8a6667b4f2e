// Sends requests to the agent or the server, once or at intervals.

import type { Problem } from "../generated/documents";

// The server gives up on a node after at most 9 s, and its answer then says which node is silent.
const TIMEOUT_MS = 12000;
// A report from the records of a large fleet takes longer than any other answer.
const REPORTS = /^v1\/(usage|jobs\.csv)/;
const REPORT_TIMEOUT_MS = 130000;
// A view that is seldom refreshed still recovers soon after its server has come back.
const RETRY_MS = 10000;

export class RequestError extends Error {
  constructor(
    message: string,
    /** The HTTP status, or 0 if there was no response. */
    readonly status = 0,
  ) {
    super(message);
  }
}

export type Query = Record<string, string>;
export type ApiClient = <T>(route: string, parameters?: Query) => Promise<T>;

/** Routes are relative, so that the page works under a proxy's prefix. */
export function apiClient(prefix: string, token?: string): ApiClient {
  return async <T>(route: string, parameters: Query = {}) => {
    const query = new URLSearchParams(parameters).toString();
    let response: Response;
    let body: unknown;
    try {
      response = await fetch(prefix + route + (query && `?${query}`), {
        headers: token ? { Authorization: `Bearer ${token}` } : {},
        signal: AbortSignal.timeout(REPORTS.test(prefix + route) ? REPORT_TIMEOUT_MS : TIMEOUT_MS),
      });
      body = await (response.ok && route.endsWith(".csv") ? response.blob() : response.json());
    } catch {
      throw new RequestError("the request got no response");
    }
    if (response.ok) return body as T;
    throw new RequestError(
      (body as Partial<Problem>).detail ?? response.statusText,
      response.status,
    );
  };
}

export interface Polling<T> {
  signal: AbortSignal;
  everyMs: number;
  get: () => Promise<T>;
  show: (answer: T) => void;
  fail: (problem: RequestError) => void;
  /** Polling pauses while the browser's tab is hidden, unless this is set. */
  whileHidden?: boolean;
}

/** Repeats a request until `signal` is aborted. */
export function poll<T>({ signal, everyMs, get, show, fail, whileHidden }: Polling<T>): void {
  const pollOnce = async () => {
    if (document.hidden && !whileHidden) {
      document.addEventListener("visibilitychange", () => void pollOnce(), { once: true, signal });
      return;
    }
    let waitMs = everyMs;
    try {
      const answer = await get();
      if (!signal.aborted) show(answer);
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      if (!signal.aborted) fail(error);
      if (error.status === 0) waitMs = Math.min(everyMs, RETRY_MS);
    }
    setTimeout(() => signal.aborted || void pollOnce(), waitMs);
  };
  void pollOnce();
}
