// The part of the Leaderboard tab that evaluates every combination on a gallery.
import { CellPhotos, ConfusionMatrix, getCellPairs, MAX_CELL_PHOTOS } from "../components/confusion-matrix.js";
import { Button, FileButton, ResourceStatus, Select } from "../components/controls.js";
import { formatPercent } from "../components/format.js";
import { html } from "../components/html.js";
import { OwnGalleryStatus } from "../components/own-gallery.js";
import { SortableTable } from "../components/table.js";
import { downloadFile } from "../state/client.js";
import { config, OWN_PHOTOS, OWN_ZIP } from "../state/config.js";
import { addFiles } from "../state/own-galleries.js";
import { defineResource, getData, retryResource } from "../state/resources.js";
import { getGalleryChoice } from "../state/search.js";
import { state, updateState } from "../state/store.js";

const TESTS = [
  ["classes", "Is the first match of the same class?"],
  ["cameras", "Is it found from another camera?"],
];

const getRowName = (row) => `${row.lifter} + ${row.matcher}`;

function createColumn(key, title, format = formatPercent, isAscending = false) {
  const render = (row) => ((row[key] ?? null) === null ? "" : format(row[key], row));
  return { key, title, isAscending, getValue: (row) => [row[key]].flat()[0], render };
}

const DIFFERENCE_COLUMN = createColumn(
  "difference",
  "Against the default",
  (difference, row) => `${difference > 0 ? "+" : ""}${(100 * difference).toFixed(1)}, p = ${row.p_value.toFixed(3)}`,
);
const COLUMNS = {
  classes: [
    createColumn("accuracy", "Accuracy"),
    createColumn("interval", "95% interval", (interval) => interval.map(formatPercent).join(" to ")),
    DIFFERENCE_COLUMN,
    createColumn("precision", "Precision"),
    createColumn("recall", "Recall"),
    createColumn("map", "mAP"),
    createColumn("ms_per_query", "ms a query", (milliseconds) => milliseconds.toFixed(1), true),
  ],
  cameras: [
    createColumn("hit1", "Hit@1"),
    createColumn("chance1", "Chance at 1"),
    DIFFERENCE_COLUMN,
    createColumn("hit5", "Hit@5"),
    createColumn("chance5", "Chance at 5"),
    createColumn("gap_mm", "Camera gap, mm", (gap) => gap.toFixed(0), true),
  ],
};

defineResource("evaluation", ({ leaderboard: { isStarted, gallery, test } }) => {
  return isStarted && { action: "evaluate_gallery", arguments: { gallery: getGalleryChoice(gallery), test } };
});

// The open row's first matches, and the open cell if it belongs to the table that is shown.
function selectOpenMatrix() {
  const [table, { row, cell }] = [getData("evaluation"), state.leaderboard];
  const firstMatches = table?.first_matches[row];
  const isCellCurrent = cell?.tableKey === state.resources.evaluation?.key && cell?.row === row;
  return firstMatches && { queries: table.queries, firstMatches, cell: isCellCurrent ? cell.position : null };
}

defineResource("cell", ({ leaderboard }) => {
  const { queries, firstMatches, cell } = selectOpenMatrix() ?? {};
  if (!cell) return null;
  const photos = getCellPairs(queries, firstMatches, cell).slice(0, MAX_CELL_PHOTOS).flat();
  const ids = photos.map((index) => queries.ids[index]).filter(Number.isInteger);
  return { action: "show_thumbnails", arguments: { gallery: getGalleryChoice(leaderboard.gallery), ids } };
});

function OpenMatrix({ rows }) {
  const [matrix, { row }] = [selectOpenMatrix(), state.leaderboard];
  if (!matrix) return null;
  const onOpenCell = (position) =>
    updateState("leaderboard", { cell: { position, row, tableKey: state.resources.evaluation.key } });
  return html`
    <h3>${getRowName(rows[row])} <small>Rows are the true class. Click a cell to see its photos.</small></h3>
    <${ConfusionMatrix} ...${matrix} onOpenCell=${onOpenCell} />
    <${ResourceStatus} slot="cell" />
    ${matrix.cell && html`<${CellPhotos} ...${matrix} thumbnails=${getData("cell")} />`}`;
}

function EvaluationTable() {
  const { data, partial } = state.resources.evaluation ?? {};
  const [rows, { test, order, row: openRow }] = [(data ?? partial)?.rows, state.leaderboard];
  if (!rows?.length) return null;
  const hasMatrix = (row) => Boolean(data?.first_matches[rows.indexOf(row)]);
  const renderName = (row) => {
    const name = getRowName(row) + (row.default ? " (default)" : "");
    const onClick = () => updateState("leaderboard", { row: rows.indexOf(row), cell: null });
    return hasMatrix(row) ? html`<button type="button" onClick=${onClick}>${name}</button>` : name;
  };
  const nameColumn = { key: "name", title: "Combination", isAscending: true, getValue: getRowName, render: renderName };
  const renderDownload = (suffix) => html`
    <${Button} onClick=${() => downloadFile("download_evaluation", { rows, suffix })}>Download ${suffix.toUpperCase()}<//>`;
  const duplicateCount = rows[0].near_duplicates;
  return html`
    <${SortableTable} label="The evaluation" columns=${[nameColumn, ...COLUMNS[test]]} rows=${rows} order=${order}
      onSort=${(changed) => updateState("leaderboard", { order: changed })}
      getRowClass=${(row) => (hasMatrix(row) && row === rows[openRow] ? "selected" : "")} />
    ${
      data &&
      html`
        <div class="toolbar end">
          <p class="hint grow">${duplicateCount > 0 && `${duplicateCount} photos have a near-duplicate, which makes their class easy.`}</p>
          ${["csv", "json"].map(renderDownload)}
        </div>
        <${OpenMatrix} rows=${rows} />`
    }`;
}

export const takeZip = ([file]) => addFiles(OWN_ZIP, [file]);

export function EvaluationSection() {
  const { gallery, test } = state.leaderboard;
  const status = state.resources.evaluation?.status;
  const galleries = [...config.galleries.filter((name) => name !== "unsplash"), OWN_PHOTOS, OWN_ZIP];
  const bindInput = (name) => (value) =>
    updateState("leaderboard", { [name]: value, isStarted: false, row: 0, cell: null });
  const start = () => {
    updateState("leaderboard", { isStarted: true });
    retryResource("evaluation");
  };
  return html`
    <section id="evaluation" aria-busy=${status === "loading"}>
      <h2>On a labelled gallery</h2>
      <div class="card fields">
        <${Select} label="Labelled gallery" value=${gallery} choices=${galleries} onChange=${bindInput("gallery")} />
        <${Select} label="Test" value=${test} choices=${TESTS} onChange=${bindInput("test")} />
        <div class="toolbar full-row">
          <${Button} primary disabled=${status === "loading" || status === "done"} onClick=${start}>Run all combinations<//>
          <${FileButton} id="zip-file" accept=".zip" primary=${false} onFiles=${takeZip}>Use a zip of class folders, or of takes<//>
        </div>
      </div>
      <${OwnGalleryStatus} gallery=${OWN_ZIP} />
      <${ResourceStatus} slot="evaluation" />
      <${EvaluationTable} />
    </section>`;
}
