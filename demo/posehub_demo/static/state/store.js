// The page's only state. Components render it, and every change goes through `setState`.
import { config, PAGE_SIZE } from "./config.js";
import { createId, readStored, writeStored } from "./storage.js";

const DEFAULT_COMBINATIONS = [config.combinations[0].join(" + "), "diffpose + poem", "none + poem", "diffpose + icp"];
// Stored state names galleries and methods, so it is ignored if the server now has others.
const FINGERPRINT = JSON.stringify([config.version, config.galleries, config.combinations, config.default_methods]);

export const createQuery = (fields) => ({
  source: null, // {id, time}
  person: 0,
  figure: null, // {pose, visible}, once it has been edited
  undoStack: [],
  camera: { yaw: 0, pitch: 0 },
  text: "",
  label: "", // the class that the user gave it on the Compare tab
  ...fields,
});

// Kept in the browser's history entries, so Back and Forward restore it.
const navigationState = {
  tab: "search",
  depth: 0, // the number of this page's entries before this one
  query: createQuery({ source: { id: config.initial_source } }),
  options: { gallery: config.galleries[0], camera: "any", part: "whole", mirror: true, pair: false, keepCopies: false },
  methods: config.default_methods,
  settings: {}, // the changed settings of each method, by "KIND/NAME"
  top: PAGE_SIZE,
  viewer: null, // {row, index}: the open match, in a row of the Compare tab or, if `row` is null, in the search results
};

// Kept in sessionStorage, so it survives a reload but not a new browser tab.
const sessionState = {
  sessionId: createId(),
  sessionCreatedAt: null,
  ownGalleries: {}, // each one's summary, by name
  galleryChanges: [], // waiting to be applied, in order
  combinations: config.combinations
    .map((pair) => pair.join(" + "))
    .filter((name) => DEFAULT_COMBINATIONS.includes(name)),
  practice: { attempt: null, reference: null, frame: null, joint: null },
  leaderboard: { gallery: config.galleries[0], test: "classes", isStarted: false, row: 0, cell: null, order: null },
  benchmark: { files: [], order: null, showsAllColumns: false },
  explore: { cluster: null },
};

const transientState = {
  resources: {}, // see resources.js
  notices: [],
  errors: {}, // why a file was refused, by the place where it was given
  isOffline: false,
  drag: null, // {figure, camera} while the figure is being dragged
  activeJoint: null,
  highlightedMatch: null,
  isFigureEnlarged: false,
  viewerOptions: { showsSkeleton: false },
  webcam: null, // {mode, ...} while the camera's dialog is open
};

const pickKeys = (source, template) => Object.fromEntries(Object.keys(template).map((key) => [key, source[key]]));
const restoreSnapshot = (snapshot) => (snapshot?.fingerprint === FINGERPRINT ? snapshot.state : null);
const createSnapshot = (template) => ({ fingerprint: FINGERPRINT, state: pickKeys(state, template) });

export const createNavigationSnapshot = () => createSnapshot(navigationState);
export const readNavigationSnapshot = () => restoreSnapshot(history.state);

export let state = {
  ...navigationState,
  ...sessionState,
  ...transientState,
  ...restoreSnapshot(readStored("state")),
  ...readNavigationSnapshot(),
};

const listeners = [];
let isNotificationScheduled = false;

// Calls `listener` after each batch of changes, in the order of subscription.
export const subscribe = (listener) => listeners.push(listener);

const hasChanged = (previous, template) => Object.keys(template).some((key) => previous[key] !== state[key]);
export const hasNavigationChanged = (previous) => hasChanged(previous, navigationState);

// Merges `patch` into the state.
export function setState(patch) {
  const previous = state;
  state = { ...state, ...patch };
  if (hasChanged(previous, sessionState)) writeStored("state", createSnapshot(sessionState));
  if (isNotificationScheduled) return;
  isNotificationScheduled = true;
  queueMicrotask(() => {
    isNotificationScheduled = false;
    for (const listener of listeners) listener();
  });
}

// Merges `patch` into the object `state[key]`.
export const updateState = (key, patch) => setState({ [key]: { ...state[key], ...patch } });

export function addNotice(text) {
  if (!state.notices.includes(text)) setState({ notices: [...state.notices, text].slice(-3) });
}
