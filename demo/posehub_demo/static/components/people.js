// Photos with the skeletons that were detected in them.
import { subtract } from "../body/vectors.js";
import { config } from "../state/config.js";
import { html } from "./html.js";

const FRAME_MARGIN = 0.18; // of the longer side of the people's box
const [KEEP_COLOR, MOVE_COLOR] = ["#38d9f5", "#ff8a2b"];

// The bones of `person`, coloured by side or, with `jointsToMove`, by whether they have to move.
export function Skeleton({ person: { xy, visible }, jointsToMove }) {
  const getColor = (start, end, sideColor) => {
    if (!jointsToMove) return sideColor;
    return jointsToMove.includes(start) || jointsToMove.includes(end) ? MOVE_COLOR : KEEP_COLOR;
  };
  return config.links
    .filter(([start, end]) => visible[start] && visible[end])
    .map(
      ([start, end, color]) =>
        html`<polyline class="bone" points=${`${xy[start]} ${xy[end]}`} stroke=${getColor(start, end, color)} />`,
    );
}

export function BoundingBox({ box: [left, top, right, bottom], ...attributes }) {
  const [width, height] = [right - left, bottom - top];
  return html`<rect x=${left} y=${top} width=${width} height=${height} rx=${(width + height) / 60} ...${attributes} />`;
}

// The SVG viewBox of the area around `framedPeople`, within a photo of `size`. Without them, of the whole photo.
function getViewBox(size, framedPeople) {
  if (framedPeople.length === 0) return `0 0 ${size?.join(" ") ?? "1 1"}`;
  const start = [0, 1].map((axis) => Math.min(...framedPeople.map(({ box }) => box[axis])));
  const end = [0, 1].map((axis) => Math.max(...framedPeople.map(({ box }) => box[axis + 2])));
  const margin = FRAME_MARGIN * Math.max(...subtract(end, start));
  const low = start.map((value) => (size ? Math.max(0, value - margin) : value - margin));
  const high = end.map((value, axis) => (size ? Math.min(size[axis], value + margin) : value + margin));
  return [...low, ...subtract(high, low)].join(" ");
}

// `image` with each of `people`. With several and `onChoose`, they are buttons, and `chosen` is the pressed one.
// The picture is framed on `framedPeople`, by default only if there is no image.
export function PhotoWithPeople({
  photo: { image, size, people },
  label,
  chosen = 0,
  onChoose,
  framedPeople = image ? [] : people,
  children,
}) {
  const renderPerson = (person, index) => {
    const onKeyDown = (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      onChoose(index);
    };
    const button = onChoose && {
      role: "button",
      tabindex: people.length > 1 ? 0 : -1,
      "aria-label": `Person ${index + 1}`,
      "aria-pressed": index === chosen,
      onClick: () => onChoose(index),
      onKeyDown,
    };
    return html`
      <g key=${index} class=${index === chosen ? "person chosen" : "person"} ...${button}>
        <${BoundingBox} box=${person.box} /><${Skeleton} person=${person} />
      </g>`;
  };
  return html`
    <svg class="panel" viewBox=${getViewBox(size, framedPeople)} role="group" aria-label=${label}>
      ${image && html`<image href=${image} width=${size[0]} height=${size[1]} />`}
      ${people.map(renderPerson)}${children}
    </svg>`;
}
