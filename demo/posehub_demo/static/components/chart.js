// Curves over time, with a slider that picks a frame.
import { DraftInput } from "./controls.js";
import { formatTime } from "./format.js";
import { html } from "./html.js";

// The index of the value in the ascending `times` that is nearest to `time`.
export const findNearestIndex = (times, time) =>
  times.reduce((best, other, index) => (Math.abs(other - time) < Math.abs(times[best] - time) ? index : best), 0);

// `series` are {name, className, times, values}, where a null value breaks the line. `bands` are {start, end, className}.
// The vertical axis runs from 0 to `max`. `times` are those of the frames, of which number `index` is chosen.
export function TimeChart({ label, series, bands = [], max, unit = "", times, index, onChoose }) {
  const [start, end] = [times[0], Math.max(times.at(-1), times[0] + 0.1)];
  const tracePath = ({ times: seriesTimes, values }) =>
    values
      .map((value, at) =>
        value === null ? "" : `${(values[at - 1] ?? null) === null ? "M" : "L"}${seriesTimes[at]},${max - value}`,
      )
      .join("");
  const onClick = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    onChoose(findNearestIndex(times, start + ((event.clientX - left) / width) * (end - start)));
  };
  return html`
    <figure class="chart">
      <figcaption class="hint legend">${label}, 0 to ${max}${unit} ${series.map(({ name, className }) => name && html`<i class=${className} /> ${name} `)}</figcaption>
      <svg viewBox="${start} ${-0.03 * max} ${end - start} ${1.06 * max}" preserveAspectRatio="none" role="img" aria-label=${label} onClick=${onClick}>
        ${bands.map((band) => html`<rect class=${band.className} x=${band.start} y=${-max} width=${band.end - band.start} height=${3 * max} />`)}
        ${series.map((curve) => html`<path class=${curve.className} d=${tracePath(curve)} />`)}
        <path class="cursor" d="M${times[index]},${-max}v${3 * max}" />
      </svg>
      <${DraftInput} type="range" min="0" max=${times.length - 1} value=${index} aria-label="The frame"
        aria-valuetext=${formatTime(times[index])} onCommit=${(input) => onChoose(input.valueAsNumber)} />
      <p class="hint axis"><span>${formatTime(start)}</span><span>${formatTime(end)}</span></p>
    </figure>`;
}
