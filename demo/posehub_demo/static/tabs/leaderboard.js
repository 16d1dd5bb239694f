// The Leaderboard tab: the benchmark's results, and below them the evaluation on a gallery.
import { Button, Checkbox, FileButton, Note, ResourceStatus } from "../components/controls.js";
import { html } from "../components/html.js";
import { SortableTable } from "../components/table.js";
import { downloadFile } from "../state/client.js";
import { checkFileSize, registerFile } from "../state/files.js";
import { defineResource } from "../state/resources.js";
import { state, updateState } from "../state/store.js";
import { EvaluationSection, takeZip } from "./evaluation.js";

const MAX_RESULT_FILES = 20;
const SIGNIFICANCE_LEVEL = 0.05;

const getUploadIds = () => state.benchmark.files.map(({ id }) => id);
const removeFiles = (ids) =>
  updateState("benchmark", { files: state.benchmark.files.filter(({ id }) => !ids.includes(id)) });

defineResource("benchmark", ({ tab }) => {
  const uploads = getUploadIds();
  const dropFiles = (ids, message) => {
    if (ids.length === 0) return;
    removeFiles(ids);
    updateState("errors", { benchmark: message });
  };
  return (
    tab === "leaderboard" && {
      action: "show_benchmark",
      arguments: { uploads },
      onDone: ({ refusals }) => dropFiles(Object.keys(refusals), Object.values(refusals).join(" ")),
      onError: (message) => dropFiles(uploads, message),
    }
  );
});

function addResultFiles(files) {
  const room = MAX_RESULT_FILES - state.benchmark.files.length;
  const findRefusal = (file, index) =>
    index < room ? checkFileSize(file) : `${file.name}: at most ${MAX_RESULT_FILES} files can be added.`;
  const added = files
    .filter((file, index) => !findRefusal(file, index))
    .map((file) => ({ id: registerFile(file), name: file.name }));
  updateState("errors", { benchmark: files.map(findRefusal).filter(Boolean).join(" ") });
  updateState("benchmark", { files: [...state.benchmark.files, ...added] });
}

// Takes the files that are dropped on the tab: a zip is photos to evaluate, and anything else a result file.
export function takeLeaderboardFiles(files) {
  if (/\.zip$/i.test(files[0].name)) takeZip(files);
  else addResultFiles(files);
}

function ScoreCell({ score: { value, interval, difference, p_value: pValue } }) {
  const test = pValue === null ? undefined : `${difference} against the default, p = ${pValue.toFixed(3)}`;
  return html`
    <span title=${test}>${pValue !== null && pValue < SIGNIFICANCE_LEVEL && "* "}${value}</span>
    ${interval && html`<small class="interval">${interval.join(" to ")}</small>`}`;
}

function BenchmarkTable({ table }) {
  const { order, showsAllColumns } = state.benchmark;
  const createColumn = ({ key, title, unit, description }) => ({
    key,
    title: `${title}, ${unit}`,
    description,
    isAscending: unit !== "%",
    getValue: ({ scores }) => scores[key] && scores[key].rank * (unit === "%" ? -1 : 1),
    render: ({ scores }) => (scores[key] ? html`<${ScoreCell} score=${scores[key]} />` : "–"),
  });
  const renderTitle = (row) => `${row.title}${row.is_baseline ? " (default)" : ""}${row.is_added ? " (added)" : ""}`;
  const columns = [
    { key: "title", title: "Combination", isAscending: true, getValue: (row) => row.title, render: renderTitle },
    ...table.columns.filter((column) => showsAllColumns || column.primary).map(createColumn),
  ];
  return html`
    <${SortableTable} label="The benchmark" columns=${columns} rows=${table.rows} order=${order}
      onSort=${(changed) => updateState("benchmark", { order: changed })} getRowClass=${(row) => (row.is_added ? "selected" : "")} />`;
}

function BenchmarkSection() {
  const { status, data, previous } = state.resources.benchmark ?? {};
  const [table, { files, showsAllColumns }] = [data ?? previous?.data, state.benchmark];
  const renderFile = ({ id, name }) => html`<${Button} key=${id} onClick=${() => removeFiles([id])}>Remove ${name}<//>`;
  const renderDownload = (suffix) => html`
    <${Button} onClick=${() => downloadFile("download_benchmark", { uploads: getUploadIds(), suffix })}>Download ${suffix.toUpperCase()}<//>`;
  return html`
    <section id="benchmark" aria-busy=${status === "loading"}>
      <div class="toolbar">
        <h2 class="grow">The benchmark</h2>
        <${FileButton} multiple accept=".json" primary=${false} onFiles=${addResultFiles}>Add a result file<//>
      </div>
      <p class="hint">
        Synthetic people with true 3D poses${table && ` (${table.dataset})`}. Under each value is its 95% interval, and * marks a
        paired difference from the default with p under ${SIGNIFICANCE_LEVEL}. Drop a file from <code>posehub benchmark</code> here to add it.
      </p>
      <${ResourceStatus} slot="benchmark" />
      <${Note}>${state.errors.benchmark}<//>
      <div inert=${!data}>${table && html`<${BenchmarkTable} table=${table} />`}</div>
      <div class="toolbar end">
        <div class="grow"><${Checkbox} label="All columns" checked=${showsAllColumns} onChange=${(checked) => updateState("benchmark", { showsAllColumns: checked })} /></div>
        ${files.map(renderFile)}${["csv", "json"].map(renderDownload)}
      </div>
    </section>`;
}

export const LeaderboardTab = () => html`<${BenchmarkSection} /><${EvaluationSection} />`;
