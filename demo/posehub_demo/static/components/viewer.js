// One match, large enough to draw from.
import { fitFraming } from "../body/camera.js";
import { storePreview } from "../state/files.js";
import { goBack, navigate } from "../state/navigation.js";
import { setSubject } from "../state/practice.js";
import { defineResource, getData } from "../state/resources.js";
import { startQuery } from "../state/search.js";
import { state, updateState } from "../state/store.js";
import { Button, Dialog, ResourceStatus } from "./controls.js";
import { capitalize, formatTime } from "./format.js";
import { html } from "./html.js";
import { BoundingBox, Skeleton } from "./people.js";
import { Scene, turnCamera } from "./scene.js";
import { Credit, Score } from "./tiles.js";
import { getPersonView, getWholeView, ZoomablePhoto, zoomView } from "./zoomable-photo.js";

const ZOOM_STEP = 1.5;
const INITIAL_CAMERA = { yaw: 0.2, pitch: 0.15 };
const createColors = (color) => ({ trunk: color, left: color, right: color });
const [QUERY_COLORS, MATCH_COLORS] = [createColors([196, 204, 216]), createColors([129, 140, 248])];

export const openViewer = (row, index) => navigate({ viewer: { row, index } });

// The open match, the list that it is in, and the arguments that identify it; or null.
function selectOpenMatch() {
  if (!state.viewer) return null;
  const { row, index } = state.viewer;
  const { data, request } = state.resources[row === null ? "search" : "compare"] ?? {};
  const matches = (row === null ? data : data?.rows[row])?.matches;
  if (!matches?.[index]) return null;
  const search = row === null ? request.arguments : request.arguments.searches[row];
  return { matches, index, match: matches[index], arguments: { search, match_id: matches[index].id } };
}

// The options that belong to one match are stored with its id, so they never apply to another.
function getMatchOptions(match) {
  const stored = state.viewerOptions.matchOptions;
  return stored?.id === match.id ? stored : { id: match.id, isFlipped: match.mirrored, camera: INITIAL_CAMERA };
}

const setMatchOptions = (match, patch) =>
  updateState("viewerOptions", { matchOptions: { ...getMatchOptions(match), ...patch } });

export function defineViewerResources() {
  defineResource("match", () => {
    const open = selectOpenMatch();
    if (!open && state.viewerOptions.matchOptions) updateState("viewerOptions", { matchOptions: null });
    return open && { action: "show_match", arguments: open.arguments };
  });
  defineResource("clip", () => {
    const open = selectOpenMatch();
    return open && getMatchOptions(open.match).isPlaying && { action: "play_match", arguments: open.arguments };
  });
}

function stepViewer(step) {
  const { matches, index } = selectOpenMatch();
  updateState("viewerOptions", { matchOptions: null });
  updateState("viewer", { index: (index + step + matches.length) % matches.length });
}

// Returns the match as a query source. Its thumbnail serves if the session ends before the query has loaded.
function createSource(match) {
  storePreview(match.id, match.name, match.thumbnail);
  return { id: match.id };
}

function Picture({ match, details }) {
  const { isFlipped, isPlaying, view } = getMatchOptions(match);
  const className = isFlipped ? "large flipped" : "large";
  const clip = isPlaying && getData("clip");
  const hasTwoPeople = Boolean(details?.partner);
  const box = details && (hasTwoPeople ? mergeBoxes(details.person.box, details.partner.box) : details.person.box);
  const getView = () => getMatchOptions(match).view ?? getPersonView(details.size, box);
  const onViewChange = (changed) => setMatchOptions(match, { view: changed });
  const { showsSkeleton } = state.viewerOptions;
  const isWhole = Boolean(details && view) && String(view.extent) === String(details.size);
  const isStill = Boolean(details) && !isPlaying;
  const renderPerson = (person) => html`
    <${BoundingBox} class="mark" box=${person.box} />${showsSkeleton && html`<${Skeleton} person=${person} />`}`;
  const renderZoomButton = (label, text, factor) => html`
    <${Button} aria-label=${label} disabled=${!isStill} onClick=${() => onViewChange(zoomView(getView(), details.size, factor))}>${text}<//>`;
  let picture = html`<img class=${className} src=${match.thumbnail} alt=${match.name} />`;
  if (clip) {
    picture = html`<video key=${match.id} class=${className} src=${clip.url} aria-label=${match.name} controls=${!isFlipped} autoplay loop muted playsinline />`;
  } else if (details) {
    picture = html`
      <${ZoomablePhoto} image=${details.image} size=${details.size} label=${match.name} isFlipped=${isFlipped} getView=${getView} onViewChange=${onViewChange}>
        ${[details.person, details.partner].filter(Boolean).map(renderPerson)}
      <//>`;
  }
  return html`
    <div>
      ${picture}
      <div class="toolbar centered">
        <${Button} onClick=${() => stepViewer(-1)}>Previous<//>
        <${Button} autofocus onClick=${() => stepViewer(1)}>Next<//>
        ${renderZoomButton("Zoom out", "−", 1 / ZOOM_STEP)}${renderZoomButton("Zoom in", "+", ZOOM_STEP)}
        <${Button} disabled=${!isStill} pressed=${isWhole} onClick=${() => onViewChange(isWhole ? null : getWholeView(details.size))}>Whole photo<//>
        <${Button} disabled=${!isStill} pressed=${showsSkeleton && !isPlaying} onClick=${() => updateState("viewerOptions", { showsSkeleton: !showsSkeleton })}>Skeleton<//>
        <${Button} pressed=${isFlipped} onClick=${() => setMatchOptions(match, { isFlipped: !isFlipped })}>Flip<//>
        ${
          match.time !== null &&
          details?.is_original &&
          html`<${Button} pressed=${Boolean(isPlaying)} onClick=${() => setMatchOptions(match, { isPlaying: !isPlaying })}>Play from ${formatTime(match.time)}<//>`
        }
      </div>
    </div>`;
}

const mergeBoxes = (a, b) => a.map((value, side) => (side < 2 ? Math.min : Math.max)(value, b[side]));

function PoseComparison({ match, details: { query_pose: queryPose, match_pose: matchPose, advice } }) {
  const bodies = [
    queryPose && { pose: queryPose, colors: QUERY_COLORS },
    { pose: matchPose, colors: MATCH_COLORS },
  ].filter(Boolean);
  const startDrag = () => {
    const { camera } = getMatchOptions(match);
    return { move: (offset) => setMatchOptions(match, { camera: turnCamera(camera, offset) }), end: () => {} };
  };
  const framing = fitFraming(bodies.flatMap(({ pose }) => pose));
  return html`
    <${Scene} bodies=${bodies} camera=${getMatchOptions(match).camera} framing=${framing} startDrag=${startDrag}
      label="The poses in 3D. The arrow keys turn them." />
    ${
      queryPose &&
      html`
        <p class="hint legend"><i class="query" /> your query <i class="match" /> this match</p>
        <h3>${advice.length > 0 ? "To get there" : "No difference is certain enough for advice."}</h3>
        <ul>${advice.map((correction) => html`<li>${capitalize(correction)}</li>`)}</ul>`
    }`;
}

export function Viewer() {
  const open = selectOpenMatch();
  if (!open) return null;
  const [{ match, matches, index }, details] = [open, getData("match")];
  const onKeyDown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.defaultPrevented && event.target.tagName !== "VIDEO") stepViewer(step);
  };
  const searchOnward = () => {
    startQuery({ source: createSource(match) }, { viewer: null });
    window.scrollTo(0, 0);
  };
  const practise = () => {
    setSubject("reference", createSource(match));
    navigate({ tab: "practice" });
    window.scrollTo(0, 0);
  };
  return html`
    <${Dialog} label="A match" title=${html`<${Score} value=${match.score} /> ${match.title}`} data-match=${match.id} onClose=${goBack} onKeyDown=${onKeyDown}>
      <div class="viewer" aria-busy=${state.resources.match?.status === "loading"}>
        <${Picture} match=${match} details=${details} />
        <div class="side">
          <p class="hint">
            ${index + 1} of ${matches.length}${match.name !== match.title && ` · ${match.name}`}
            ${(match.credit || match.link) && html` · <${Credit} match=${match} />`}
            ${details && !details.is_original && " · only its thumbnail can be shown here"}
          </p>
          <div class="toolbar stretched">
            <${Button} primary disabled=${!details} onClick=${searchOnward}>Search from this<//>
            <${Button} disabled=${!details} onClick=${practise}>Practise this<//>
          </div>
          <${ResourceStatus} slot="match" /><${ResourceStatus} slot="clip" />
          ${details && html`<${PoseComparison} match=${match} details=${details} />`}
          ${match.copies?.length > 0 && html`<p class="hint">Copies: ${match.copies.join(", ")}</p>`}
        </div>
      </div>
    <//>`;
}
