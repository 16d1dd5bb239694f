// The browser's history. Each entry holds the tab, the query, the options and the scroll position.
import { createNavigationSnapshot, hasNavigationChanged, readNavigationSnapshot, setState, state } from "./store.js";

const SAVE_DELAY_MS = 350; // Safari allows 100 history updates in 30 seconds
let savedState = null;
let saveTimer = null;
let pendingScroll = history.state?.scroll ?? null;
let isGoingBack = false;

const createEntry = () => ({ ...createNavigationSnapshot(), scroll: pendingScroll ?? window.scrollY });

function saveEntry() {
  clearTimeout(saveTimer);
  saveTimer = null;
  savedState = state;
  history.replaceState(createEntry(), "");
}

// Saves at once, and then at most once in SAVE_DELAY_MS.
function scheduleSave() {
  if (saveTimer !== null) return;
  saveEntry();
  saveTimer = setTimeout(saveEntry, SAVE_DELAY_MS);
}

// Applies `patch` in a new history entry. An open viewer's entry is replaced, so that Back does not reopen it.
export function navigate(patch) {
  pendingScroll = null;
  const isReplacing = state.viewer !== null;
  if (!isReplacing) saveEntry();
  setState({ viewer: null, ...patch, depth: state.depth + (isReplacing ? 0 : 1) });
  history[isReplacing ? "replaceState" : "pushState"](createEntry(), "");
}

export function goBack() {
  if (isGoingBack || state.depth === 0) return;
  isGoingBack = true;
  saveEntry();
  history.back();
}

// Called after each render: saves the entry, and restores the scroll position once the results are there.
export function synchronizeHistory() {
  const isLoading = ["search", "compare"].some((slot) => state.resources[slot]?.status === "loading");
  if (pendingScroll !== null && !isLoading) {
    window.scrollTo(0, pendingScroll);
    pendingScroll = null;
  }
  if (!savedState || hasNavigationChanged(savedState)) scheduleSave();
}

history.scrollRestoration = "manual";
window.addEventListener("scroll", scheduleSave, { passive: true });
window.addEventListener("beforeunload", saveEntry);
window.addEventListener("popstate", () => {
  isGoingBack = false;
  pendingScroll = history.state?.scroll ?? null;
  setState({ ...readNavigationSnapshot(), drag: null, webcam: null });
});
