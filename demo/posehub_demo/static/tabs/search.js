// The Search tab.
import { Button, createDropTarget, FileButton, Note, ResourceStatus } from "../components/controls.js";
import { FigureEditor, FigureTools } from "../components/figure-editor.js";
import { formatDuration } from "../components/format.js";
import { html } from "../components/html.js";
import { GalleryPicker, MethodPicker, OptionPickers, SettingsPanel } from "../components/options.js";
import { OwnGalleryStatus } from "../components/own-gallery.js";
import { Skeleton } from "../components/people.js";
import { QueryPhoto, QueryPicker, TextQueryForm } from "../components/query.js";
import { HIGH_SCORE, Tile } from "../components/tiles.js";
import { openViewer } from "../components/viewer.js";
import { createLiveLoop, openWebcam } from "../components/webcam.js";
import { downloadFile } from "../state/client.js";
import { config, OWN_PHOTOS, PAGE_SIZE } from "../state/config.js";
import { goBack } from "../state/navigation.js";
import { addFiles } from "../state/own-galleries.js";
import { getSearchOptions } from "../state/search.js";
import { setState, state } from "../state/store.js";

const LIVE_MATCH_COUNT = 6;
const STAGE_NAMES = { detector: "Detection", lifter: "Lifting", matcher: "Matching" };
const SCORE_HELP = `A score is the chance that the pose is the same: ${HIGH_SCORE} or more is likely, and under ${config.min_match_score} is not.`;
const TEXT_SCORE_HELP = "A score says how well a person fits the words, from 0 to 1.";

function startLiveSearch() {
  const Overlay = ({ result, error, size }) => html`
    ${result?.person && html`<svg viewBox="0 0 ${size.join(" ")}" aria-hidden="true"><${Skeleton} person=${result.person} /></svg>`}
    <p class="coach">${error ?? result?.message}</p>`;
  const Footer = ({ result }) => html`
    <div class="live-matches">${result?.matches.map((match) => html`<${Tile} match=${match} />`)}</div>`;
  const run = createLiveLoop("search_live", () => ({ options: getSearchOptions({ top: LIVE_MATCH_COUNT }) }));
  openWebcam({ label: "Live search", run, Overlay, Footer });
}

function StageTimes({ result }) {
  const stages = Object.entries(result?.stages ?? {}).filter(([, stage]) => stage);
  const describeStage = ([kind, { method, milliseconds, device }]) =>
    html`<span title=${method}>${STAGE_NAMES[kind]} <b>${formatDuration(milliseconds)}</b> on ${device}</span>`;
  return html`<p class="hint full-row" id="stage-times">${stages.map(describeStage)}</p>`;
}

function getNotes({ matches, notes, phrases }) {
  if (phrases?.understood.length === 0)
    return ["No part of this describes a pose. Try words such as “sitting, left arm raised”.", ...notes];
  if (matches.length === 0) return notes.length > 0 ? notes : ["Nobody in this gallery fits these options."];
  return matches[0].score < config.min_match_score ? ["Nothing close here.", ...notes] : notes;
}

function Phrases({ understood, ignored }) {
  const renderList = (title, phrases, className) =>
    phrases.length > 0 &&
    html`<span>${title}: ${phrases.map((phrase) => html`<span class=${className}>${phrase}</span>`)} </span>`;
  return html`<p class="phrases" role="status">${renderList("Understood", understood, "badge high")}${renderList("Ignored", ignored, "badge")}</p>`;
}

// While a request loads, the last results stay as an inert, faded placeholder, so that the page does not jump.
function Results() {
  const { status, data, previous, request } = state.resources.search ?? {};
  const matches = (data ?? previous?.data)?.matches ?? [];
  const hasMore = matches.length >= (data ? state.top : 0) && state.top < config.max_matches;
  const showMore = () => data && setState({ top: state.top + PAGE_SIZE });
  const renderDownload = (suffix) => html`
    <${Button} disabled=${!data} onClick=${() => downloadFile("download_matches", { search: request.arguments, suffix })}>
      Download ${suffix.toUpperCase()}
    <//>`;
  return html`
    <section id="results" tabindex="-1" aria-label="Matches" aria-busy=${status === "loading"}>
      <div class="toolbar nowrap">
        <${Button} disabled=${state.depth === 0} onClick=${goBack}>Back<//>
        <p class="hint grow">${state.query.text ? TEXT_SCORE_HELP : SCORE_HELP}</p>
        <${Button} onClick=${startLiveSearch}>Go live<//>
      </div>
      <${ResourceStatus} slot="search" />
      <${Note}>${data && getNotes(data).join(" ")}<//>
      ${data?.phrases && html`<${Phrases} ...${data.phrases} />`}
      <div class="tiles" inert=${!data}>
        ${matches.map((match, index) => html`<${Tile} key=${match.id} match=${match} onClick=${() => openViewer(null, index)} />`)}
      </div>
      ${
        matches.length > 0 &&
        html`
          <div class="toolbar end">
            ${hasMore && html`<${Button} primary aria-disabled=${!data} onClick=${showMore}>More results<//>`}
            ${["csv", "json"].map(renderDownload)}
          </div>`
      }
    </section>`;
}

function OwnPhotos() {
  const onFiles = (files) => addFiles(OWN_PHOTOS, files);
  return html`
    <section class="card" id="own-photos" ...${createDropTarget(onFiles)}>
      <div class="toolbar">
        <h2 class="grow">My own photos</h2>
        <${FileButton} multiple primary=${false} onFiles=${onFiles}>Add photos, videos or zips<//>
      </div>
      <${OwnGalleryStatus} gallery=${OWN_PHOTOS} />
    </section>`;
}

export function SearchTab() {
  const focusResults = () =>
    document.querySelector("#results :is(.tiles:not([inert]) .frame, [role=alert] button)")?.focus();
  const { source, figure } = state.query;
  const layout = state.isFigureEnlarged || (figure && !source) ? "panels figure-only" : "panels";
  return html`
    <div id="search">
      <section id="query" aria-label="The query">
        <button type="button" class="button skip" onClick=${focusResults}>Skip to the matches</button>
        <${QueryPicker} />
        <${TextQueryForm} text=${state.query.text} />
        ${
          (source || figure) &&
          html`
            <div class=${layout}><${QueryPhoto} /><${FigureEditor} /></div>
            <${FigureTools} />
            <p class="hint wide-only" id="description">${!figure && state.resources.query?.data?.description}</p>`
        }
      </section>
      <section class="fields" id="methods" aria-label="The gallery and the methods">
        <${GalleryPicker} /><${MethodPicker} kind="lifter" /><${MethodPicker} kind="matcher" />
        <${StageTimes} result=${state.resources.search?.data} />
      </section>
      <section class="fields" id="options" aria-label="Options"><${OptionPickers} /></section>
      <${Results} />
      <div id="extras"><${OwnPhotos} /><${SettingsPanel} /></div>
    </div>`;
}
