// Server results as a function of the state. A selector says what one slot needs for the current inputs. The slot's
// resource is always for exactly that request, so a late reply can neither be shown nor displace a newer one.
//
// A resource is {key, request, status, data, error, progress, partial, previous}. `status` is "loading", "done",
// "error" or "stopped". While it loads, `previous` is the slot's last completed resource.
import { cancelAction, runAction } from "./client.js";
import { state, updateState } from "./store.js";

const MAX_CACHED_RESULTS = 60;
const selectors = new Map();
const controllers = new Map();
const cache = new Map();

// Registers `selectRequest(state)`, which returns {action, arguments, onDone?, onError?}, or a falsy value for nothing.
export const defineResource = (slot, selectRequest) => selectors.set(slot, selectRequest);

// The result in `slot` for the current inputs, if it has arrived.
export const getData = (slot) => state.resources[slot]?.data;

export const clearCache = () => cache.clear();

function storeInCache(key, data) {
  cache.delete(key);
  cache.set(key, data);
  if (cache.size > MAX_CACHED_RESULTS) cache.delete(cache.keys().next().value);
}

function abortRequest(slot, { cancelsJob }) {
  if (!controllers.has(slot)) return;
  controllers.get(slot).abort();
  controllers.delete(slot);
  if (cancelsJob) cancelAction(slot);
}

async function loadResource(slot, key, request) {
  const current = state.resources[slot];
  const previous = current?.status === "done" ? current : current?.previous;
  const controller = new AbortController();
  const { signal } = controller;
  const update = (fields) => updateState("resources", { [slot]: { key, request, ...fields } });
  const onProgress = ({ progress, partial }) =>
    signal.aborted || update({ status: "loading", previous, progress, partial });
  abortRequest(slot, { cancelsJob: false }); // the new request supersedes the job
  controllers.set(slot, controller);
  update({ status: "loading", previous });
  let outcome;
  try {
    outcome = {
      status: "done",
      data: await runAction(slot, request.action, request.arguments, { signal, onProgress }),
    };
  } catch (error) {
    outcome = { status: "error", error: error.message };
  }
  if (signal.aborted) return;
  controllers.delete(slot);
  update(outcome);
  if (outcome.status === "error") {
    request.onError?.(outcome.error);
    return;
  }
  storeInCache(key, outcome.data);
  request.onDone?.(outcome.data);
}

// Starts, replaces or drops each slot's request to match the state. A selector may read the slots defined before it.
export function synchronizeResources() {
  for (const [slot, selectRequest] of selectors) {
    const request = selectRequest(state);
    const key = request ? JSON.stringify([request.action, request.arguments]) : undefined;
    if (key === state.resources[slot]?.key) continue;
    if (request && !cache.has(key)) {
      loadResource(slot, key, request);
      continue;
    }
    abortRequest(slot, { cancelsJob: true });
    updateState("resources", { [slot]: request ? { key, request, status: "done", data: cache.get(key) } : undefined });
    if (!request) continue;
    storeInCache(key, cache.get(key));
    request.onDone?.(cache.get(key));
  }
}

export function stopResource(slot) {
  const { key, request } = state.resources[slot];
  abortRequest(slot, { cancelsJob: true });
  updateState("resources", { [slot]: { key, request, status: "stopped" } });
  request.onError?.("");
}

export const retryResource = (slot) => updateState("resources", { [slot]: undefined });
