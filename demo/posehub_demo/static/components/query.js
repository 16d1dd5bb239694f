// Choosing the query, and showing its photo.
import { config } from "../state/config.js";
import { choosePerson, getQueryPhoto, refineQuery, searchFile, searchText, startQuery } from "../state/search.js";
import { createQuery, state } from "../state/store.js";
import { Button, DraftInput, FileButton, moveFocusByArrowKey } from "./controls.js";
import { formatTime } from "./format.js";
import { Component, html } from "./html.js";
import { PhotoWithPeople } from "./people.js";
import { SnapshotButton } from "./webcam.js";

const NEUTRAL_FIGURE = { pose: config.neutral_pose, visible: config.neutral_pose.map(() => true) };

export function QueryPicker() {
  const renderExample = (image, index) => {
    const onClick = () => startQuery({ source: { id: `example-${index}` } });
    return html`
      <button type="button" tabindex=${index === 0 ? 0 : -1} onClick=${onClick}>
        <img src=${image} alt=${`Example ${index + 1}`} />
      </button>`;
  };
  return html`
    <div class="toolbar stretched">
      <${FileButton} id="query-file" onFiles=${searchFile}>Choose a photo or video<//>
      <${SnapshotButton} onFiles=${searchFile} />
    </div>
    <div class="examples" role="toolbar" aria-label="Examples" onKeyDown=${moveFocusByArrowKey}>
      ${config.examples.map(renderExample)}
      <button type="button" tabindex="-1" onClick=${() => startQuery({ figure: NEUTRAL_FIGURE })}>Pose a figure</button>
    </div>`;
}

// What is being typed is a draft of the query's `text`, and is dropped when that changes, as by Back.
export class TextQueryForm extends Component {
  static getDerivedStateFromProps = ({ text }, previous) => (text === previous.text ? null : { text, draft: text });

  render({ text }, { draft }) {
    const [{ source, figure }, trimmed] = [state.query, draft.trim()];
    const onSubmit = (event) => {
      event.preventDefault();
      if (trimmed || text) searchText(trimmed, !trimmed);
    };
    return html`
      <form class="words" onSubmit=${onSubmit}>
        <input type="search" maxLength=${config.max_text_length} aria-label="Describe a pose" placeholder="Or describe it: kneeling, both arms raised"
          value=${draft} onInput=${(event) => this.setState({ draft: event.target.value })} />
        <${Button} type="submit">Search<//>
        ${(source || figure) && trimmed && html`<${Button} onClick=${() => searchText(trimmed, true)}>With this pose<//>`}
      </form>`;
  }
}

function TimeSlider({ video: { time, duration } }) {
  const { source, text } = state.query;
  const onCommit = (input) => refineQuery(createQuery({ source: { id: source.id, time: input.valueAsNumber }, text }));
  const value = (source.time ?? time).toFixed(1);
  return html`
    <label class="hint">
      At ${formatTime(source.time ?? time)}
      <${DraftInput} type="range" min="0" max=${Math.floor(duration * 10) / 10} step="0.1" value=${value} onCommit=${onCommit} />
    </label>`;
}

export function QueryPhoto() {
  const { source, person, figure } = state.query;
  const { status, previous } = state.resources.query ?? {};
  const photo = getQueryPhoto();
  // The slider stays while another frame of the same video loads, so that it keeps the focus.
  const video = photo?.video ?? (previous?.request.arguments.source.id === source?.id && previous?.data.video);
  const peopleHint = photo?.people.length > 1 && `${photo.people.length} people: click one to choose them`;
  return html`
    <div id="query-photo" aria-busy=${status === "loading" && !photo}>
      ${
        photo
          ? html`<${PhotoWithPeople} photo=${photo} label=${photo.name} chosen=${figure ? null : person} onChoose=${choosePerson}
              framedPeople=${photo.people} />`
          : html`<div class="panel empty">${status === "loading" ? "Reading the photo…" : "No photo"}</div>`
      }
      ${video && html`<${TimeSlider} video=${video} />`}
      <p class=${peopleHint ? "hint" : "hint wide-only"}>${peopleHint || "Paste or drop a photo anywhere"}</p>
    </div>`;
}
