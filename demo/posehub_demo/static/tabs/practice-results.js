// The Practice tab's results: one video's analysis, or a comparison.
import { findNearestIndex, TimeChart } from "../components/chart.js";
import { Button, Note, Select } from "../components/controls.js";
import { capitalize, formatCount, formatName, formatTime } from "../components/format.js";
import { html } from "../components/html.js";
import { HIGH_SCORE, Score } from "../components/tiles.js";
import { downloadFile } from "../state/client.js";
import { chooseFrame, findWorstMoments, getChosenFrame, getSubject } from "../state/practice.js";
import { getData } from "../state/resources.js";
import { state, updateState } from "../state/store.js";

const MAX_ANGLE = 180;
const WORST_MOMENT_COUNT = 3;

const formatAngle = (degrees) => `${Math.round(degrees)}°`;
const createBands = (repetitions, gaps = []) => [
  ...repetitions.map(({ start, end }) => ({ start, end, className: "repetition" })),
  ...gaps.map(({ start, end }) => ({ start, end, className: "gap" })),
];

// A table with a row for each repetition, whose button shows the frame at its peak.
const RepetitionTable = ({ titles, repetitions, getCells, onOpen }) => html`
  <div class="scroll repetitions" tabindex="0" role="region" aria-label="The repetitions">
    <table>
      <thead><tr>${["Repetition", ...titles].map((title) => html`<th scope="col">${title}</th>`)}</tr></thead>
      <tbody>
        ${repetitions.map(
          (repetition, index) => html`
            <tr>
              <th scope="row"><${Button} onClick=${() => onOpen(repetition.peak)}>${index + 1} · ${formatTime(repetition.peak)}<//></th>
              ${getCells(repetition).map((cell) => html`<td>${cell}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

export function Analysis({ role }) {
  const { times, angles, repetitions, gaps } = getData(role).analysis;
  const joint = [state.practice.joint, repetitions[0]?.joint, Object.keys(angles)[0]].find((name) => name in angles);
  const onChoose = (index) => chooseFrame(role, index);
  const getCells = ({ start, end, joint: name, min_angle: min, max_angle: max }) => [
    formatName(name),
    `${formatAngle(min)} to ${formatAngle(max)}`,
    `${(end - start).toFixed(1)} s`,
  ];
  const renderDownload = ([suffix, text]) =>
    html`<${Button} onClick=${() => downloadFile("download_analysis", { ...getSubject(role), suffix })}>${text}<//>`;
  const gapList = gaps.map(({ start, end }) => `${formatTime(start)} to ${formatTime(end)}`).join(", ");
  return html`
    <h2>${repetitions.length > 0 ? formatCount(repetitions.length, "repetition") : "No repeated movement"}</h2>
    <${Note}>${gapList && `The person was lost from ${gapList}.`}<//>
    <div class="toolbar bottom">
      <${Select} label="Joint" value=${joint} choices=${Object.keys(angles).map((name) => [name, formatName(name)])}
        onChange=${(name) => updateState("practice", { joint: name })} />
      ${Object.entries({ csv: "Download CSV", png: "Download plot" }).map(renderDownload)}
    </div>
    <${TimeChart} label="Flexion" unit="°" max=${MAX_ANGLE} series=${[{ className: "match", times, values: angles[joint] }]}
      bands=${createBands(repetitions, gaps)} times=${times} index=${getChosenFrame(role)} onChoose=${onChoose} />
    ${
      repetitions.length > 0 &&
      html`<${RepetitionTable} titles=${["Joint", "Range of motion", "Duration"]} repetitions=${repetitions} getCells=${getCells}
        onOpen=${(time) => onChoose(findNearestIndex(times, time))} />`
    }`;
}

function Verdict({ title, result: { score, advice, reason } }) {
  const fallback =
    score >= HIGH_SCORE ? "No correction is needed." : "No single difference is certain enough for advice.";
  return html`
    <h2><${Score} value=${score} /> ${title}</h2>
    <${Note}>${reason && capitalize(reason)}<//>
    ${advice.length > 0 ? html`<ol>${advice.map((text) => html`<li>${capitalize(text)}</li>`)}</ol>` : !reason && html`<p>${fallback}</p>`}`;
}

function describeMoment({ time, reference_time: referenceTime }) {
  const parts = [
    time !== null && `you at ${formatTime(time)}`,
    referenceTime !== null && `the reference at ${formatTime(referenceTime)}`,
  ];
  return capitalize(parts.filter(Boolean).join(", "));
}

function Timeline({ result: { moments, curves, repetitions = [] } }) {
  const [times, index] = [moments.map(({ time }) => time), getChosenFrame("comparison")];
  const onChoose = (chosen) => chooseFrame("comparison", chosen);
  const angleChart = curves && {
    label: `Flexion of the ${formatName(curves.joint)}`,
    unit: "°",
    max: MAX_ANGLE,
    series: [
      { name: "you", className: "match", times: curves.times, values: curves.angles },
      { name: "the reference", className: "query", times: curves.times, values: curves.reference_angles },
    ],
  };
  const scoreChart = {
    label: "Score",
    max: 1,
    series: [{ className: "match", times, values: moments.map(({ score }) => score) }],
  };
  const renderWorstMoment = (at) =>
    html`<${Button} onClick=${() => onChoose(at)}>${formatTime(times[at])} · ${moments[at].score.toFixed(2)}<//>`;
  const getCells = ({ score, summary, advice }) => [
    html`<${Score} value=${score} />`,
    [...new Set([summary, ...advice])].filter(Boolean).map(capitalize).join(". "),
  ];
  return html`
    <${TimeChart} ...${angleChart ?? scoreChart} bands=${createBands(repetitions, getData("attempt").analysis.gaps)} times=${times} index=${index} onChoose=${onChoose} />
    <div class="toolbar"><span class="hint">The worst moments</span>${findWorstMoments(moments, WORST_MOMENT_COUNT).map(renderWorstMoment)}</div>
    <div id="moment" aria-live="polite"><${Verdict} title=${describeMoment(moments[index])} result=${moments[index]} /></div>
    ${
      repetitions.length > 0 &&
      html`<${RepetitionTable} titles=${["Score", "Compared with the reference"]} repetitions=${repetitions} getCells=${getCells}
        onOpen=${(time) => onChoose(findNearestIndex(times, time))} />`
    }`;
}

export function Comparison({ result }) {
  const { moments, coverage = null } = result;
  if (!moments) return html`<${Verdict} title="Your score" result=${result} />`;
  if (moments.length === 1) return html`<${Verdict} title=${describeMoment(moments[0])} result=${result} />`;
  const title =
    coverage === null ? "Overall" : `Overall, with ${Math.round(100 * coverage)}% of the reference performed`;
  return html`<${Verdict} title=${title} result=${result} /><${Timeline} result=${result} />`;
}
