// The client of routes/actions.py.
import { config, OWN_PHOTOS } from "./config.js";
import { loadFile } from "./files.js";
import { fetchJson, getUrl } from "./http.js";
import { createId } from "./storage.js";
import { addNotice, setState, state, updateState } from "./store.js";

const UPLOAD_CONCURRENCY = 4;
const MAX_UPLOAD_ROUNDS = 4;
let pageId = createId();
let lastVersion = 0;
let idleTimer = null;
const activeUploads = new Map();

const createEnvelope = (fields) => JSON.stringify({ session: state.sessionId, page: pageId, ...fields });

async function sendRequest(path, options) {
  const onFailure = async (failureCount) => {
    await options.onFailure?.();
    if (failureCount >= 2) setState({ isOffline: true });
  };
  const reply = await fetchJson(path, { method: "POST", ...options, onFailure });
  if (state.isOffline) setState({ isOffline: false });
  return reply;
}

// Handles the `createdAt` time of the session that a reply came from. A later one means that ours has ended.
function checkSession(createdAt) {
  clearTimeout(idleTimer);
  idleTimer = setTimeout(checkOwnGalleries, (config.idle_minutes * 60 + 10) * 1000);
  if (!createdAt || createdAt <= state.sessionCreatedAt) return;
  if (state.sessionCreatedAt !== null) {
    const lost = Object.values(state.ownGalleries).some(Boolean) ? " The photos that you added were deleted." : "";
    addNotice(`Your session ended, as it does after ${config.idle_minutes} idle minutes.${lost} Your query is kept.`);
    setState({ ownGalleries: {} });
    if (state.options.gallery === OWN_PHOTOS) updateState("options", { gallery: config.galleries[0] });
  }
  setState({ sessionCreatedAt: createdAt });
}

// Makes a request only to learn whether the session that holds the user's photos still exists.
function checkOwnGalleries() {
  if (!Object.values(state.ownGalleries).some(Boolean)) return;
  runAction("ping", "change_gallery", { id: createId(), gallery: OWN_PHOTOS }).catch(() => {});
}

async function uploadFile(id, signal) {
  const file = await loadFile(id);
  if (!file) throw new Error("The file is not on the server any more. Choose it again.");
  // A file that was moved or changed on disk fails like a dropped connection, but retrying would never help.
  const onFailure = () =>
    file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => Promise.reject(new Error(`${file.name} cannot be read. Choose it again.`)));
  const headers = { "X-PoseHub-Session": state.sessionId };
  const path = `uploads/${id}?${new URLSearchParams({ name: file.name })}`;
  const reply = await sendRequest(path, { method: "PUT", body: file, headers, signal, onFailure });
  if (reply.error) throw new Error(reply.error);
}

// Uploads the file `id` once for all the actions that need it, and aborts when the last of them has.
function shareUpload(id, signal) {
  if (!activeUploads.has(id) || activeUploads.get(id).controller.signal.aborted) {
    const created = { controller: new AbortController(), userCount: 0 };
    created.promise = uploadFile(id, created.controller.signal).finally(() => {
      if (activeUploads.get(id) === created) activeUploads.delete(id);
    });
    activeUploads.set(id, created);
  }
  const upload = activeUploads.get(id);
  upload.userCount++;
  signal?.addEventListener("abort", () => --upload.userCount === 0 && upload.controller.abort());
  return upload.promise;
}

async function uploadFiles(ids, signal, onProgress) {
  const remaining = ids.values();
  let done = 0;
  const reportProgress = () => onProgress?.({ progress: { task: "Uploading", done, total: ids.length } });
  const runWorker = async () => {
    for (const id of remaining) {
      signal?.throwIfAborted();
      await shareUpload(id, signal);
      done++;
      reportProgress();
    }
  };
  reportProgress();
  await Promise.all(Array.from({ length: UPLOAD_CONCURRENCY }, runWorker));
}

// Runs `action` on the server and resolves to its result. It supersedes the earlier request in the same `slot`.
// `onProgress` gets {progress, partial} while it runs. Rejects with a message for the user.
export async function runAction(slot, action, actionArguments, { signal, onProgress } = {}) {
  let version = ++lastVersion;
  let uploadRoundCount = 0;
  for (;;) {
    const body = createEnvelope({ slot, version, arguments: actionArguments });
    const reply = await sendRequest(`actions/${action}`, { body, signal });
    signal?.throwIfAborted();
    if (reply.version !== undefined && reply.version !== version) continue;
    checkSession(reply.session_created_at);
    if (reply.status === "done") {
      for (const notice of reply.notices) addNotice(notice);
      return reply.result;
    }
    if (reply.status === "running") {
      onProgress?.(reply);
      continue;
    }
    if (reply.status === "missing" && uploadRoundCount++ < MAX_UPLOAD_ROUNDS) {
      await uploadFiles(reply.uploads, signal, onProgress);
    } else if (reply.status !== "superseded" || !signal) {
      throw new Error(reply.error ?? "A newer request replaced this one.");
    }
    signal?.throwIfAborted();
    version = ++lastVersion;
  }
}

// Stops the server's job in `slot`.
export const cancelAction = (slot) => sendRequest("cancel", { body: createEnvelope({ slot, version: ++lastVersion }) });

// Runs an action whose result is a file, and saves that.
export async function downloadFile(action, actionArguments) {
  try {
    const { name, url } = await runAction(`download ${actionArguments.suffix}`, action, actionArguments);
    const href = URL.createObjectURL(await (await fetch(url)).blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    addNotice(error.message);
  }
}

window.addEventListener("pagehide", () => {
  navigator.sendBeacon(getUrl("close"), createEnvelope({}));
  pageId = createId(); // the page may come back from the browser's cache
});
document.addEventListener("visibilitychange", () => document.hidden || checkOwnGalleries());
