// The Explore tab: a gallery as a map of poses. A click on a person searches with them.
import { getDistance } from "../body/vectors.js";
import { Button, ResourceStatus } from "../components/controls.js";
import { capitalize, formatCount } from "../components/format.js";
import { html } from "../components/html.js";
import { GalleryPicker } from "../components/options.js";
import { OwnGalleryStatus } from "../components/own-gallery.js";
import { OWN_PHOTOS } from "../state/config.js";
import { defineResource, getData } from "../state/resources.js";
import { getGalleryChoice, startQuery } from "../state/search.js";
import { state, updateState } from "../state/store.js";

const MAX_THUMBNAILS = 200;
const MAP_THUMBNAIL_SIDE = 0.11; // of the map's side
const MAP_VIEW_BOX = "-0.06 -0.06 1.12 1.12";
const GOLDEN_ANGLE = 137.5; // degrees between the hues of consecutive clusters

const getClusterColor = (index) => `oklch(0.62 0.16 ${(index * GOLDEN_ANGLE) % 360})`;

// The index of the open cluster, which is stored with the key of the map that it belongs to; or null.
function getOpenCluster() {
  const { cluster } = state.explore;
  return cluster && cluster.mapKey === state.resources.map?.key ? cluster.index : null;
}

function requestThumbnails(people) {
  const ids = people.slice(0, MAX_THUMBNAILS).map(({ id }) => id);
  return { action: "show_thumbnails", arguments: { gallery: getGalleryChoice(state.options.gallery), ids } };
}

defineResource("map", ({ tab, options }) => {
  return tab === "explore" && { action: "explore_gallery", arguments: { gallery: getGalleryChoice(options.gallery) } };
});
defineResource("mapThumbnails", () => {
  const map = getData("map");
  return (
    map && requestThumbnails([...map.rarest, ...map.copies.flat(), ...map.clusters.map(({ people }) => people[0])])
  );
});
defineResource("clusterThumbnails", () => {
  const cluster = getData("map")?.clusters[getOpenCluster()];
  return cluster && requestThumbnails(cluster.people);
});

function searchPerson(id) {
  const gallery = getGalleryChoice(state.options.gallery);
  startQuery({ source: { id: `person-${id}`, gallery } }, { tab: "search" });
  window.scrollTo(0, 0);
}

const getThumbnail = (id) => getData("mapThumbnails")?.[id] ?? getData("clusterThumbnails")?.[id];

const Person = ({ person: { id, name } }) => html`
  <button type="button" class="frame" title=${name} aria-label=${`Search with ${name}`} onClick=${() => searchPerson(id)}>
    ${getThumbnail(id) && html`<img src=${getThumbnail(id)} alt="" />`}
  </button>`;

const People = ({ people }) => html`
  <div class="people">${people.map((person) => html`<${Person} key=${person.id} person=${person} />`)}</div>`;

// The clusters whose representatives fit on the map without overlapping, the largest first.
function selectPicturedClusters(clusters) {
  const pictured = [];
  for (const cluster of clusters) {
    const overlaps = ({ points: [other] }) =>
      cluster.points[0].every((value, axis) => Math.abs(value - other[axis]) < MAP_THUMBNAIL_SIDE);
    if (!pictured.some(overlaps)) pictured.push(cluster);
  }
  return pictured;
}

function PoseMap({ clusters }) {
  const openCluster = getOpenCluster();
  const searchNearest = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      event.currentTarget.getScreenCTM().inverse(),
    );
    const candidates = clusters.flatMap(({ points, point_ids: ids }) =>
      points.map((point, index) => [getDistance(point, [x, y]), ids[index]]),
    );
    searchPerson(
      Number(event.target.dataset.person ?? candidates.reduce((best, other) => (other[0] < best[0] ? other : best))[1]),
    );
  };
  const renderPoints = ({ points }, index) => html`
    <path d=${points.map((point) => `M${point}h0`).join("")} stroke=${getClusterColor(index)} opacity=${[null, index].includes(openCluster) ? 0.8 : 0.15} />`;
  const renderRepresentative = ({ people: [{ id }], points: [[x, y]], description }) =>
    getThumbnail(id) &&
    html`
      <image href=${getThumbnail(id)} data-person=${id} x=${x - MAP_THUMBNAIL_SIDE / 2} y=${y - MAP_THUMBNAIL_SIDE / 2} width=${MAP_THUMBNAIL_SIDE} height=${MAP_THUMBNAIL_SIDE}>
        <title>${description}</title>
      </image>`;
  const pictured = selectPicturedClusters(openCluster === null ? clusters : [clusters[openCluster]]);
  return html`
    <svg id="pose-map" class="panel" viewBox=${MAP_VIEW_BOX} role="img" aria-label="The map of poses. Similar poses are near each other." onClick=${searchNearest}>
      ${clusters.map(renderPoints)}${pictured.map(renderRepresentative)}
    </svg>`;
}

function ClusterCard({ cluster: { description, size, people }, index }) {
  const isOpen = getOpenCluster() === index;
  const toggle = () => updateState("explore", { cluster: isOpen ? null : { index, mapKey: state.resources.map.key } });
  return html`
    <div class=${isOpen ? "cluster full-row" : "cluster"} style=${`border-color: ${getClusterColor(index)}`}>
      <${Person} person=${people[0]} />
      <div class="grow">
        <p>${capitalize(description)}</p>
        <${Button} aria-expanded=${isOpen} onClick=${toggle}>${formatCount(size, "photo")}<//>
      </div>
      ${isOpen && html`<${People} people=${people.slice(1)} />`}
    </div>`;
}

function GalleryOverview({ map: { clusters, rarest, copies, copy_group_count: copyGroupCount } }) {
  return html`
    <div class="overview">
      ${clusters.length > 0 && html`<${PoseMap} clusters=${clusters} />`}
      <div class="clusters">${clusters.map((cluster, index) => html`<${ClusterCard} key=${index} cluster=${cluster} index=${index} />`)}</div>
    </div>
    <h2>The rarest poses</h2>
    <${People} people=${rarest} />
    <h2>Copies <small>${copyGroupCount > 0 ? `${formatCount(copyGroupCount, "picture")} with copies` : "None found"}</small></h2>
    <div id="copies">
      ${copies.map((people) => html`<div><${People} people=${people} /><p class="hint">${people.map(({ name }) => name).join(", ")}</p></div>`)}
    </div>`;
}

export function ExploreTab() {
  const slots = ["map", "mapThumbnails", "clusterThumbnails"];
  const map = getData("map");
  return html`
    <section id="explore" aria-busy=${slots.some((slot) => state.resources[slot]?.status === "loading")}>
      <div class="toolbar bottom">
        <${GalleryPicker} />
        <p class="hint grow">${map && `${formatCount(map.size, "photo")} in ${formatCount(map.clusters.length, "group")}. Click a photo or a point to search with it.`}</p>
      </div>
      <${OwnGalleryStatus} gallery=${OWN_PHOTOS} />
      ${slots.map((slot) => html`<${ResourceStatus} slot=${slot} />`)}
      ${map && html`<${GalleryOverview} map=${map} />`}
    </section>`;
}
