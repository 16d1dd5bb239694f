// HTTP requests that outlast a dropped connection.
const BASE_URL = new URL("../../", import.meta.url);
const RETRY_DELAYS_MS = [200, 500, 1000, 2000, 4000];
const RETRIED_STATUSES = [408, 502, 503, 504];
const RESPONSE_TIMEOUT_MS = 60_000;

export const getUrl = (path) => new URL(path, BASE_URL);
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// On a Space, the embedding page supplies the headers that charge the GPU time to the user's own quota.
function getZeroGpuHeaders() {
  if (!window.supports_zerogpu_headers) return {};
  const { port1, port2 } = new MessageChannel();
  window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  const reply = new Promise((resolve) => {
    port1.onmessage = (event) => resolve(event.data);
  });
  return Promise.race([reply, sleep(2000)]);
}

// Fetches `path` and parses the JSON reply, retrying until the server answers or `signal` aborts.
// `onFailure` is called with the number of failed attempts so far. An upload has no timeout.
export async function fetchJson(path, { signal, onFailure, headers, ...options } = {}) {
  for (let failureCount = 0; ; failureCount++) {
    const signals = [signal, options.method !== "PUT" && AbortSignal.timeout(RESPONSE_TIMEOUT_MS)].filter(Boolean);
    try {
      const allHeaders = { ...headers, ...(await getZeroGpuHeaders()) };
      const response = await fetch(getUrl(path), { ...options, headers: allHeaders, signal: AbortSignal.any(signals) });
      if (response.headers.get("content-type")?.includes("json")) return await response.json();
      if (!RETRIED_STATUSES.includes(response.status)) {
        return { status: "error", error: `The server answered with HTTP status ${response.status}.` };
      }
    } catch {
      signal?.throwIfAborted();
    }
    await onFailure?.(failureCount + 1);
    await sleep(RETRY_DELAYS_MS[failureCount] ?? RETRY_DELAYS_MS.at(-1));
  }
}
