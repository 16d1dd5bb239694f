// The Practice tab: the user's photo or video beside a reference.
import { Button, createDropTarget, FileButton, Note, ResourceStatus, Select } from "../components/controls.js";
import { capitalize, formatCount } from "../components/format.js";
import { html } from "../components/html.js";
import { PhotoWithPeople, Skeleton } from "../components/people.js";
import { Score } from "../components/tiles.js";
import { createLiveLoop, openWebcam, SnapshotButton } from "../components/webcam.js";
import {
  getAnalyzedRole,
  getSubject,
  ROLES,
  removeSubject,
  setSubjectFile,
  setSubjectPerson,
} from "../state/practice.js";
import { getData } from "../state/resources.js";
import { state } from "../state/store.js";
import { Analysis, Comparison } from "./practice-results.js";

const TEXTS = {
  attempt: {
    title: "You",
    button: "Choose my photo or video",
    placeholder: "Choose a photo or video, or go live. A video by itself is analysed for repetitions and joint angles.",
  },
  reference: {
    title: "The reference",
    button: "Choose a reference",
    placeholder: "Choose a photo or video, or open a match and press “Practise this”.",
  },
};

function LiveOverlay({ result, error, size }) {
  const [reference, clip] = [getData("reference"), getData("referenceClip")];
  const hasScore = typeof result?.score === "number";
  const hasCount = typeof result?.repetition_count === "number";
  return html`
    ${result?.target && html`<svg viewBox="0 0 ${size.join(" ")}" aria-hidden="true"><${Skeleton} person=${result.target} jointsToMove=${result.joints_to_move} /></svg>`}
    ${
      clip
        ? html`<video id="reference-video" class="corner" src=${clip.url} aria-label="The reference" autoplay loop muted playsinline />`
        : reference?.photo.image && html`<img class="corner" src=${reference.photo.image} alt="The reference" />`
    }
    ${hasCount && html`<p class="counter">${formatCount(result.repetition_count, "repetition")}</p>`}
    <p class="coach">${hasScore && html`<${Score} value=${result.score} />`}${error ?? capitalize(result?.message ?? "")}</p>`;
}

function startLivePractice() {
  const reference = getSubject("reference");
  const getArguments = () => ({
    reference,
    reference_time: document.querySelector("#reference-video")?.currentTime ?? null,
  });
  const Footer = () => html`<${ResourceStatus} slot="referenceClip" />`;
  openWebcam({
    label: "Live practice",
    isPractice: true,
    run: createLiveLoop("practice_live", getArguments),
    Overlay: LiveOverlay,
    Footer,
  });
}

function SubjectPicture({ role }) {
  const [subject, comparison, frame] = [getData(role), getData("comparison"), state.resources.frame];
  const { title, placeholder } = TEXTS[role];
  if (!subject) return html`<div class="panel empty">${state.practice[role] ? "Reading the file…" : placeholder}</div>`;
  if (comparison?.moments || getAnalyzedRole() === role) {
    if (!frame?.data) return html`<div class="panel empty">${frame?.error ?? "Loading the frame…"}</div>`;
    if (comparison) return html`<img class="panel" src=${frame.data[role]} alt=${title} />`;
    return html`<${PhotoWithPeople} photo=${frame.data} label=${title} />`;
  }
  const target = role === "attempt" && comparison?.target;
  const onChoose = !subject.analysis && ((person) => setSubjectPerson(role, person));
  return html`
    <div class=${`${target ? "with-target" : ""} ${role === "reference" && comparison?.mirrored ? "flipped" : ""}`}>
      <${PhotoWithPeople} photo=${subject.photo} label=${title} chosen=${onChoose ? state.practice[role].person : 0}
        onChoose=${onChoose} framedPeople=${[...subject.photo.people, target].filter(Boolean)}>
        ${target && html`<g class="target"><${Skeleton} person=${target} jointsToMove=${comparison.joints_to_move} /></g>`}
      <//>
    </div>`;
}

function describePicture(role) {
  const comparison = getData("comparison");
  if (!comparison) return "";
  if (role === "reference") return comparison.mirrored ? "Shown mirrored." : "";
  return "The reference's pose is blue, and orange where you should move.";
}

function SubjectPanel({ role }) {
  const [subject, { title, button }] = [getData(role), TEXTS[role]];
  const onFiles = ([file]) => setSubjectFile(role, file);
  const people = Array.from({ length: subject?.person_count ?? 0 }, (_, index) => [
    String(index),
    `Person ${index + 1}`,
  ]);
  return html`
    <section id=${role} class="subject" aria-label=${title} aria-busy=${state.resources[role]?.status === "loading"} ...${createDropTarget(onFiles)}>
      <div class="toolbar stretched">
        <${FileButton} onFiles=${onFiles}>${button}<//>
        ${role === "attempt" && html`<${SnapshotButton} onFiles=${onFiles} />`}
        ${role === "attempt" && html`<${Button} disabled=${!getData("reference")} onClick=${startLivePractice}>Go live<//>`}
      </div>
      <${ResourceStatus} slot=${role} />
      <${Note}>${state.errors[role] || (subject?.problem && `This photo could not be read well: ${subject.problem}.`)}<//>
      <${SubjectPicture} role=${role} />
      ${
        subject &&
        html`
          <div class="toolbar compact nowrap">
            <p class="hint grow"><b>${title}: <span class="file-name">${subject.name}</span>.</b> ${describePicture(role)}</p>
            ${people.length > 1 && html`<${Select} label="Person" value=${String(state.practice[role].person)} choices=${people} onChange=${(value) => setSubjectPerson(role, Number(value))} />`}
            <${Button} aria-label=${`Remove ${subject.name}`} onClick=${() => removeSubject(role)}>Remove<//>
          </div>`
      }
    </section>`;
}

export function PracticeTab() {
  const [comparison, analyzedRole] = [getData("comparison"), getAnalyzedRole()];
  const isLoading = ["comparison", "frame"].some((slot) => state.resources[slot]?.status === "loading");
  return html`
    <div id="practice">
      ${ROLES.map((role) => html`<${SubjectPanel} key=${role} role=${role} />`)}
      <section id="practice-results" aria-label="The result" aria-busy=${isLoading}>
        <${ResourceStatus} slot="comparison" />
        ${comparison && html`<${Comparison} result=${comparison} />`}
        ${analyzedRole && html`<${Analysis} role=${analyzedRole} />`}
      </section>
    </div>`;
}
