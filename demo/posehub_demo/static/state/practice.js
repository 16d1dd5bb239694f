// The Practice tab's two subjects, "attempt" and "reference", and the requests that follow from them.
import { checkFileSize, registerFile, storePreview } from "./files.js";
import { defineResource, getData } from "./resources.js";
import { state, updateState } from "./store.js";

export const ROLES = ["attempt", "reference"];

// The arguments of `Subject` in tabs/practice.py.
export const getSubject = (role) =>
  state.practice[role] && { source: state.practice[role].source, person: state.practice[role].person };
export const getPairArguments = () => ({ attempt: getSubject("attempt"), reference: getSubject("reference") });

// Replaces a subject. The last one that loaded is kept as `fallback`, and comes back if the new one is refused.
function replaceSubject(role, subject) {
  const fallback = getData(role) ? getSubject(role) : (state.practice[role]?.fallback ?? null);
  updateState("errors", { [role]: "" });
  updateState("practice", { [role]: { ...subject, fallback } });
}

export const setSubject = (role, source) => replaceSubject(role, { source, person: 0 });

export function setSubjectPerson(role, person) {
  if (person !== state.practice[role].person) replaceSubject(role, { ...getSubject(role), person });
}

export function setSubjectFile(role, file) {
  const refusal = checkFileSize(file);
  if (refusal) updateState("errors", { [role]: refusal });
  else setSubject(role, { id: registerFile(file) });
}

export function removeSubject(role) {
  updateState("errors", { [role]: "" });
  updateState("practice", { [role]: null });
}

// The indices of the `count` lowest-scoring `moments` that are at least a second apart.
export function findWorstMoments(moments, count) {
  const worst = [];
  for (const [index, { time }] of [...moments.entries()].toSorted(([, a], [, b]) => a.score - b.score)) {
    if (worst.length < count && worst.every((other) => Math.abs(moments[other].time - time) >= 1)) worst.push(index);
  }
  return worst;
}

// The role whose video is analysed by itself, since there is nothing to compare it with.
export const getAnalyzedRole = () =>
  ROLES.find((role, index) => getData(role)?.analysis && !state.practice[ROLES[1 - index]]);

// A frame is chosen within the result in `slot`, so it is stored with that result's key.
export const chooseFrame = (slot, index) =>
  updateState("practice", { frame: { key: state.resources[slot].key, index } });

export function getChosenFrame(slot) {
  const [{ frame }, { key, data }] = [state.practice, state.resources[slot]];
  if (frame?.key === key) return frame.index;
  return data.moments ? findWorstMoments(data.moments, 1)[0] : 0;
}

for (const role of ROLES) {
  defineResource(role, ({ practice }) => {
    const onError = (message) => {
      updateState("errors", { [role]: message });
      updateState("practice", { [role]: state.practice[role]?.fallback ?? null });
    };
    const onDone = ({ name, photo, analysis }) =>
      !analysis && photo.image && storePreview(practice[role].source.id, name, photo.image);
    return practice[role] && { action: "show_subject", arguments: getSubject(role), onDone, onError };
  });
}
defineResource(
  "comparison",
  () => ROLES.every(getData) && { action: "compare_subjects", arguments: getPairArguments() },
);
defineResource("frame", () => {
  if (getData("comparison")?.moments) {
    return { action: "show_moment", arguments: { ...getPairArguments(), index: getChosenFrame("comparison") } };
  }
  const role = getAnalyzedRole();
  return role && { action: "show_frame", arguments: { ...getSubject(role), index: getChosenFrame(role) } };
});
defineResource("referenceClip", ({ webcam }) => {
  return (
    webcam?.isPractice &&
    getData("reference")?.analysis && { action: "play_subject", arguments: getSubject("reference") }
  );
});
