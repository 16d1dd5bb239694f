// The Compare tab: the Search tab's query through several combinations.
import { Checkbox, Note, ResourceStatus, Select } from "../components/controls.js";
import { formatDuration } from "../components/format.js";
import { html } from "../components/html.js";
import { GalleryPicker, OptionPickers } from "../components/options.js";
import { QueryPhoto, QueryPicker } from "../components/query.js";
import { Tile } from "../components/tiles.js";
import { openViewer } from "../components/viewer.js";
import { config } from "../state/config.js";
import { defineResource } from "../state/resources.js";
import { getSearchArguments } from "../state/search.js";
import { setState, state, updateState } from "../state/store.js";

const [MAX_COMBINATIONS, MATCHES_PER_ROW] = [4, 8];

defineResource("compare", ({ tab, combinations }) => {
  const createSearch = ([lifter, matcher]) => getSearchArguments({ lifter, matcher, top: MATCHES_PER_ROW });
  const searches = tab === "compare" && combinations.map((name) => createSearch(name.split(" + ")));
  return searches && { action: "compare_combinations", arguments: { searches } };
});

function CombinationPicker() {
  const { combinations } = state;
  const renderCheckbox = (name) => {
    const checked = combinations.includes(name);
    const onChange = () =>
      setState({ combinations: checked ? combinations.filter((other) => other !== name) : [...combinations, name] });
    const disabled = !checked && combinations.length >= MAX_COMBINATIONS;
    return html`<${Checkbox} label=${name} checked=${checked} disabled=${disabled} onChange=${onChange} />`;
  };
  return html`
    <details class="card">
      <summary>Combinations: ${combinations.length} of at most ${MAX_COMBINATIONS}</summary>
      <div class="checkbox-grid">${config.combinations.map((pair) => renderCheckbox(pair.join(" + ")))}</div>
    </details>`;
}

// Only the user can say that the query is of a class, so nothing is marked right or wrong until they have.
function ClassPicker({ rows }) {
  const { label } = state.query;
  const labels = new Set([...rows.flatMap((row) => row.matches.map((match) => match.label)), label].filter(Boolean));
  if (labels.size === 0) return null;
  const choices = [["", "Not chosen"], ...labels];
  return html`<div class="fields"><${Select} label="The query's class, to mark the matches" value=${label} choices=${choices} onChange=${(value) => updateState("query", { label: value })} /></div>`;
}

function Row({ rows, rowIndex, search: { lifter, matcher } }) {
  const [{ matches, error, milliseconds }, { label }] = [rows[rowIndex], state.query];
  const correctCount = matches.filter((match) => match.label === label).length;
  const renderTile = (match, index) => {
    const agreementCount = rows.filter((row) => row.matches.some((other) => other.id === match.id)).length;
    const highlight = () => setState({ highlightedMatch: match.id });
    return html`
      <${Tile} key=${match.id} match=${match} onClick=${() => openViewer(rowIndex, index)} onPointerEnter=${highlight} onFocusIn=${highlight}
        data-highlighted=${state.highlightedMatch === match.id}>
        ${agreementCount > 1 && html`<span class="badge agreement">${agreementCount} agree</span>`}
        ${label && html`<span class=${`badge ${match.label === label ? "high" : "wrong"}`}>${match.label === label ? "✓ right" : "✗ wrong"}</span>`}
      <//>`;
  };
  return html`
    <section>
      <h3>
        ${lifter.name} + ${matcher.name}
        ${!error && html`<small> ${formatDuration(milliseconds)}${label && ` · ${correctCount} of ${matches.length} right`}</small>`}
      </h3>
      <p class="hint wide-only">${config.methods.lifter[lifter.name].summary} ${config.methods.matcher[matcher.name].summary}</p>
      <${Note}>${error}<//>
      <div class="strip">${matches.map(renderTile)}</div>
    </section>`;
}

export function CompareTab() {
  const resource = state.resources.compare;
  const { data, request } = (resource?.data ? resource : resource?.previous) ?? {};
  return html`
    <div id="compare">
      <${QueryPhoto} />
      <div id="compare-picker"><${QueryPicker} /><${Note}>${state.query.text && `With the words “${state.query.text}”.`}<//></div>
      <section id="compare-results" aria-label="Matches" aria-busy=${resource?.status === "loading"}>
        <${ResourceStatus} slot="compare" />
        <div inert=${!resource?.data}>
          ${data && html`<${ClassPicker} rows=${data.rows} />`}
          ${data?.rows.map((_, rowIndex) => html`<${Row} rows=${data.rows} rowIndex=${rowIndex} search=${request.arguments.searches[rowIndex]} />`)}
        </div>
      </section>
      <div id="compare-options">
        <div class="card fields"><${GalleryPicker} /><${OptionPickers} disabled=${{}} /></div>
        <${CombinationPicker} />
      </div>
    </div>`;
}
