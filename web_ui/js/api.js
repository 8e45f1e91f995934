// Requests to the server. Its cookie carries the token.

const TIMEOUT_SECONDS = 15;
const RETRY_SECONDS = 1;

let runId = null;

/** From now on, another run that takes this address refuses this page's requests. */
export function bindToRun(id) {
  runId = id;
}

/** `status` is 0 if no answer came. */
class RequestError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** A proxy answers 502 to 504 for a server that has gone. */
  get unreachable() {
    return [0, 502, 503, 504].includes(this.status);
  }

  /** Whether the same request may succeed later: after a resume, a freed disk, or the link opened in another tab. */
  get passing() {
    return this.unreachable || this.status === 401 || this.status >= 500;
  }
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** Resolves to `{data, headers}`, where data is JSON, a Blob for a video, or null for a 204. `ofAnyRun` lifts `bindToRun`. */
export async function request(path, { method = "GET", body, signal, timeout = TIMEOUT_SECONDS, ofAnyRun = false } = {}) {
  signal?.throwIfAborted();
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, 1000 * timeout); // a dead tunnel can leave a request hanging
  signal?.addEventListener("abort", abort);
  let response;
  let data = null;
  try {
    response = await fetch(path.replace(/^\/+/, ""), {
      method,
      signal: controller.signal,
      body: body && JSON.stringify(body),
      headers: { ...(body && { "Content-Type": "application/json" }), ...(runId !== null && !ofAnyRun && { "X-Run": runId }) },
    });
    const type = response.headers.get("Content-Type") ?? "";
    if (type.startsWith("application/json")) data = await response.json();
    else if (type.startsWith("video/")) data = await response.blob();
  } catch {
    signal?.throwIfAborted();
    throw new RequestError(0, "The run cannot be reached.");
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
  if (!response.ok) throw new RequestError(response.status, data?.error ?? `The server answered ${response.status}.`);
  // A proxy's page for signing in again is no acknowledgement.
  if (data === null && response.status !== 204) throw new RequestError(502, "Something else answered in the run’s place.");
  return { data, headers: response.headers };
}

export const json = async (path, options) => (await request(path, options)).data;

/** Repeats a request that is safe to repeat until it succeeds or is refused for good. */
export async function insist(path, options, onDelay) {
  for (;;) {
    try {
      return await json(path, options);
    } catch (error) {
      if (!error.passing) throw error;
      onDelay(error);
      await sleep(RETRY_SECONDS);
    }
  }
}
