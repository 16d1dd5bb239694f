// A table of results that sorts by any column.
import { html } from "./html.js";

const compareValues = (a, b) => Number(a > b) - Number(a < b);

// A column is {key, title, description?, getValue(row), render(row), isAscending?}. The first one names the rows.
// `order` is {key, sign}, or null for the order of the second column. Rows without a value go last.
export function SortableTable({ label, columns, rows, order, onSort, getRowClass }) {
  const sortColumn = columns.find(({ key }) => key === order?.key) ?? columns[1];
  const getDefaultSign = (column) => (column.isAscending ? 1 : -1);
  const sign = sortColumn.key === order?.key ? order.sign : getDefaultSign(sortColumn);
  const isMissing = (row) => (sortColumn.getValue(row) ?? null) === null;
  const sortedRows = rows.toSorted(
    (a, b) => isMissing(a) - isMissing(b) || sign * compareValues(sortColumn.getValue(a), sortColumn.getValue(b)),
  );
  const renderHeader = (column) => {
    const isSorted = column === sortColumn;
    const onClick = () => onSort({ key: column.key, sign: isSorted ? -sign : getDefaultSign(column) });
    return html`
      <th key=${column.key} scope="col" aria-sort=${isSorted ? (sign > 0 ? "ascending" : "descending") : undefined}>
        <button type="button" title=${column.description} onClick=${onClick}>${column.title}</button>
      </th>`;
  };
  const renderRow = (row) => html`
    <tr key=${rows.indexOf(row)} class=${getRowClass?.(row)}>
      <th scope="row">${columns[0].render(row)}</th>
      ${
        row.error
          ? html`<td class="error" colspan=${columns.length - 1}>${row.error}</td>`
          : columns.slice(1).map((column) => html`<td>${column.render(row)}</td>`)
      }
    </tr>`;
  return html`
    <div class="scroll ranking" tabindex="0" role="region" aria-label=${label}>
      <table>
        <thead><tr>${columns.map(renderHeader)}</tr></thead>
        <tbody>${sortedRows.map(renderRow)}</tbody>
      </table>
    </div>`;
}
