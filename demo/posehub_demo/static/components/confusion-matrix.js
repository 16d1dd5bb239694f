// The confusion matrix of one evaluated combination, and the photos in one of its cells.
import { Button } from "./controls.js";
import { html } from "./html.js";

const [MAX_PLAIN_CLASSES, MAX_LISTED_MISTAKES] = [14, 10];
export const MAX_CELL_PHOTOS = 24;

// For each query, the class index of its first match; or the number of classes, if it has none.
const getAnswers = ({ classes, labels }, firstMatches) => firstMatches.map((match) => labels[match] ?? classes.length);
const getCellTitle = ({ classes }, [label, answer]) => `${classes[label]} → ${classes[answer] ?? "nobody found"}`;

// The [query, first match] photo indices in `cell`, which is [true class, answer].
export function getCellPairs(queries, firstMatches, [label, answer]) {
  const answers = getAnswers(queries, firstMatches);
  return [...firstMatches.entries()].filter(([query]) => queries.labels[query] === label && answers[query] === answer);
}

export function ConfusionMatrix({ queries, firstMatches, onOpenCell }) {
  const { classes, labels } = queries;
  const counts = classes.map(() => Array(classes.length + 1).fill(0));
  for (const [query, answer] of getAnswers(queries, firstMatches).entries()) counts[labels[query]][answer]++;
  const renderRow = (row, label) => {
    const total = row.reduce((sum, count) => sum + count);
    const renderCell = (count, answer) => {
      const title = getCellTitle(queries, [label, answer]);
      return html`
        <td class=${label === answer ? "correct" : "incorrect"} style=${`--weight: ${Math.sqrt(count / total)}`}>
          ${count > 0 && html`<button type="button" title=${title} aria-label=${`${title}: ${count}`} onClick=${() => onOpenCell([label, answer])}>${count}</button>`}
        </td>`;
    };
    return html`<tr><th scope="row">${classes[label]}</th>${row.map(renderCell)}</tr>`;
  };
  const mistakes = counts
    .flatMap((row, label) => row.map((count, answer) => ({ count, cell: [label, answer] })))
    .filter(({ count, cell: [label, answer] }) => count > 0 && label !== answer)
    .toSorted((a, b) => b.count - a.count)
    .slice(0, MAX_LISTED_MISTAKES)
    .map(
      ({ count, cell }) =>
        html`<${Button} onClick=${() => onOpenCell(cell)}>${getCellTitle(queries, cell)}: ${count}<//>`,
    );
  return html`
    ${classes.length > MAX_PLAIN_CLASSES && html`<div class="toolbar compact"><b>Commonest mistakes</b>${mistakes}</div>`}
    <div class="scroll matrix" tabindex="0" role="region" aria-label="The confusion matrix">
      <table>
        <tbody>
          <tr><td />${[...classes, "nobody found"].map((name) => html`<th scope="col"><span>${name}</span></th>`)}</tr>
          ${counts.map(renderRow)}
        </tbody>
      </table>
    </div>`;
}

// `thumbnails` are data URLs by person id, once they have loaded.
export function CellPhotos({ queries, firstMatches, cell, thumbnails }) {
  const pairs = getCellPairs(queries, firstMatches, cell);
  const renderPhoto = (index) => {
    const [name, thumbnail] = [queries.names[index], thumbnails?.[queries.ids[index]]];
    if (!thumbnail) return html`<div class="panel empty">${name ?? "no match"}</div>`;
    return html`<img class="panel" src=${thumbnail} alt=${name} title=${name} />`;
  };
  const shown = pairs.slice(0, MAX_CELL_PHOTOS);
  return html`
    <section id="cell-photos" key=${String(cell)} ref=${scrollIntoView}>
      <h3>${getCellTitle(queries, cell)} <small>${shown.length} of ${pairs.length}: each query, then its first match</small></h3>
      <div class="pairs">${shown.map((pair) => html`<div class="pair">${pair.map(renderPhoto)}</div>`)}</div>
    </section>`;
}

function scrollIntoView(element) {
  element?.scrollIntoView({ block: "nearest" });
}
