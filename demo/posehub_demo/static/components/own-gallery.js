// What one of the user's own galleries holds, and what was left out of it.
import { config } from "../state/config.js";
import { clearGallery, getChangeSlot } from "../state/own-galleries.js";
import { state } from "../state/store.js";
import { Button, Note, ResourceStatus } from "./controls.js";
import { formatCount } from "./format.js";
import { html } from "./html.js";

function Summary({ gallery, summary: { name, photo_count: photoCount, video_count: videoCount, skipped } }) {
  const contents =
    formatCount(photoCount, "photo") + (videoCount > 0 ? ` and ${formatCount(videoCount, "video")}` : "");
  return html`
    <div class="toolbar">
      <p class="hint grow" role="status">
        <b>${name && `${name}: `}${contents}.</b> Only you can see them. They are deleted after ${config.idle_minutes} idle minutes.
      </p>
      <${Button} onClick=${() => clearGallery(gallery)}>Clear<//>
    </div>
    ${
      skipped.length > 0 &&
      html`
        <b>${skipped.length} left out</b>
        <ul class="skipped" tabindex="0" aria-label="Files that were left out">
          ${skipped.map(([fileName, reason]) => html`<li>${fileName}: ${reason}</li>`)}
        </ul>`
    }`;
}

export function OwnGalleryStatus({ gallery }) {
  const summary = state.ownGalleries[gallery];
  return html`
    <${ResourceStatus} slot=${getChangeSlot(gallery)} />
    <${Note}>${state.errors[gallery]}<//>
    ${summary && html`<${Summary} gallery=${gallery} summary=${summary} />`}`;
}
