// Matches as thumbnails.
import { config } from "../state/config.js";
import { formatTime } from "./format.js";
import { html } from "./html.js";

export const HIGH_SCORE = 0.8;

export function Score({ value }) {
  const rounded = Number(value.toFixed(2));
  const grade = rounded >= HIGH_SCORE ? "high" : rounded >= config.min_match_score ? "fair" : "low";
  return html`<span class=${`badge score ${grade}`}>${value.toFixed(2)}</span>`;
}

export function Credit({ match: { link, credit }, ...attributes }) {
  return link
    ? html`<a href=${link} target="_blank" rel="noopener noreferrer" ...${attributes}>${credit || "source"}</a>`
    : credit;
}

// A match's thumbnail, with its score and caption. It is a button if it has `onClick`. `children` are more badges.
export function Tile({ match, onClick, children, ...attributes }) {
  const details = [
    match.person > 0 && `person ${match.person + 1}`,
    match.copies?.length > 0 && `+ ${match.copies.length} ${match.copies.length === 1 ? "copy" : "copies"}`,
  ];
  return html`
    <figure class="tile" data-match=${match.id} ...${attributes}>
      <${onClick ? "button" : "div"} class="frame" title=${match.name} onClick=${onClick}>
        <img src=${match.thumbnail} alt=${match.title} />
        <${Score} value=${match.score} />
        <span class="badges">
          ${match.time !== null && html`<span class="badge time">▶ ${formatTime(match.time)}</span>`}
          ${match.mirrored && html`<span class="badge">mirrored</span>`}
          ${children}
        </span>
      <//>
      <figcaption>
        <b>${match.title}</b>
        <small>${details.filter(Boolean).join(", ")} <${Credit} match=${match} tabindex="-1" /></small>
      </figcaption>
    </figure>`;
}
