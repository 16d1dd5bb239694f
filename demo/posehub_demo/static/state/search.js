// The query, the options and the methods: the requests that they imply, and the commands that change them.
import { config, PAGE_SIZE } from "./config.js";
import { checkFileSize, registerFile, storePreview } from "./files.js";
import { navigate } from "./navigation.js";
import { defineResource, getData } from "./resources.js";
import { addNotice, createQuery, setState, state, updateState } from "./store.js";

const MAX_UNDO_STEPS = 30;
const ANGLES = ["any", "same", "other"];

export const getGalleryChoice = (name) => ({ name, version: state.ownGalleries[name]?.version ?? "" });

export const getMethodChoice = (kind, name = state.methods[kind]) => ({
  name,
  settings: Object.entries(state.settings[`${kind}/${name}`] ?? {}).toSorted(),
});

// Why each option has no effect with the current methods and query. An option that applies is absent.
export function getDisabledOptions() {
  const { lifter, matcher } = state.methods;
  const isTextOnly = !state.query.source && !state.query.figure;
  return {
    camera: !config.methods.lifter[lifter].outputs_3d && `The lifter ${lifter} gives no 3D to tell the camera by.`,
    part: isTextOnly && "With words alone, name the limbs in them. “Same angle” and “Other angles” need a pose.",
    mirror: config.methods.matcher[matcher].ignores_mirroring && `${matcher} cannot tell mirror images apart.`,
  };
}

export const canSearchPair = () => !state.query.figure && !state.query.text && getQueryPhoto()?.people.length >= 2;

// The arguments of `SearchOptions` in tabs/search.py.
export function getSearchOptions({ lifter, matcher, top = state.top } = {}) {
  const { gallery, camera, part, mirror, keepCopies } = state.options;
  const effectiveCamera = getDisabledOptions().camera && !lifter ? "any" : camera;
  return {
    gallery: getGalleryChoice(gallery),
    lifter: getMethodChoice("lifter", lifter),
    matcher: getMethodChoice("matcher", matcher),
    top,
    part,
    mirror,
    angle: ANGLES.includes(effectiveCamera) ? effectiveCamera : "any",
    view: ANGLES.includes(effectiveCamera) ? null : effectiveCamera,
    keep_copies: keepCopies,
  };
}

// The arguments of `SearchArguments`. Inputs that cannot affect the result are left out, so they cause no request.
export function getSearchArguments(overrides) {
  const { source, person, figure, camera, text } = state.query;
  const options = getSearchOptions(overrides);
  if (!source && !figure) Object.assign(options, { part: "whole", angle: "any" });
  return {
    ...options,
    ...(figure ? { figure } : { source, person }),
    ...(options.angle !== "any" && { camera }),
    detector: getMethodChoice("detector"),
    text,
    pair: state.options.pair && !figure,
  };
}

// The current query's image and people. These do not depend on the chosen person or on the lifter.
export function getQueryPhoto() {
  const { request, data, previous } = state.resources.query ?? {};
  const describe = ({ source, detector }) => JSON.stringify([source, detector]);
  return (
    data ?? (previous && describe(previous.request.arguments) === describe(request.arguments) ? previous.data : null)
  );
}

export const getFigure = () => state.drag?.figure ?? state.query.figure ?? getData("query")?.figure;

defineResource("query", ({ tab, query: { source, person } }) => {
  if (!source || !["search", "compare"].includes(tab)) return null;
  return {
    action: "show_query",
    arguments: { source, person, detector: getMethodChoice("detector"), lifter: getMethodChoice("lifter") },
    onDone: ({ name, image }) => image && storePreview(source.id, name, image),
  };
});
defineResource("search", ({ tab }) => tab === "search" && { action: "show_matches", arguments: getSearchArguments() });

// Starts a new query in a new history entry. `patch` changes other state with it.
export function startQuery(fields, patch) {
  const query = createQuery(fields);
  const isUnchanged = JSON.stringify(query) === JSON.stringify(state.query) && !patch;
  if (!isUnchanged) navigate({ query, top: PAGE_SIZE, options: { ...state.options, pair: false }, ...patch });
}

export function searchFile([file]) {
  const refusal = checkFileSize(file);
  if (refusal) addNotice(refusal);
  else startQuery({ source: { id: registerFile(file) } });
}

// Changes part of the query in a new history entry.
export const refineQuery = (patch) => navigate({ query: { ...state.query, ...patch }, top: PAGE_SIZE });

// Searches by `text` alone or, with `keepsPose`, changes or narrows the current pose by it.
export function searchText(text, keepsPose) {
  if (text === state.query.text && keepsPose) return;
  startQuery({ ...(keepsPose && state.query), text });
}

export function choosePerson(person) {
  const { figure, source, text } = state.query;
  if (person !== state.query.person || figure) refineQuery(createQuery({ source, person, text }));
}

// Replaces the figure by `figure`. The first edit gets a history entry, and later ones are on the undo stack.
export function editFigure(figure) {
  const { query } = state;
  const edited = { ...query, figure, undoStack: [...query.undoStack, query.figure].slice(-MAX_UNDO_STEPS) };
  if (query.undoStack.length === 0) navigate({ query: edited, top: PAGE_SIZE });
  else setState({ query: edited, top: PAGE_SIZE });
}

export function undoEdit() {
  const { undoStack } = state.query;
  updateState("query", { figure: undoStack.at(-1), undoStack: undoStack.slice(0, -1) });
}

// Picks a method. If the pair cannot work together, the other one changes to the first that can.
export function chooseMethod(kind, name) {
  const methods = { ...state.methods, [kind]: name };
  const position = { lifter: 0, matcher: 1 }[kind];
  const isValid = config.combinations.some(
    ([lifter, matcher]) => lifter === methods.lifter && matcher === methods.matcher,
  );
  const replacement = config.combinations.find((pair) => pair[position] === name);
  if (!isValid && replacement) {
    [methods.lifter, methods.matcher] = replacement;
    addNotice(`The ${kind} ${name} needs another partner, so ${replacement.join(" + ")} is used.`);
  }
  setState({ methods });
}

// Sets one setting of the current method of `kind`. Its initial value, or undefined, resets it.
export function changeSetting(kind, settingName, value) {
  const name = state.methods[kind];
  const { [settingName]: _, ...others } = state.settings[`${kind}/${name}`] ?? {};
  const isInitial = value === undefined || value === config.methods[kind][name].settings[settingName].value;
  updateState("settings", { [`${kind}/${name}`]: isInitial ? others : { ...others, [settingName]: value } });
}
