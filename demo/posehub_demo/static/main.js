// The page: its tabs, and the loop from the state to the requests, the DOM and the history.
import { Button, createDropTarget, moveFocusByArrowKey } from "./components/controls.js";
import { html, render } from "./components/html.js";
import { defineViewerResources, Viewer } from "./components/viewer.js";
import { WebcamDialog } from "./components/webcam.js";
import { OWN_PHOTOS } from "./state/config.js";
import { navigate, synchronizeHistory } from "./state/navigation.js";
import { addFiles } from "./state/own-galleries.js";
import { setSubjectFile } from "./state/practice.js";
import { synchronizeResources } from "./state/resources.js";
import { searchFile } from "./state/search.js";
import { setState, state, subscribe } from "./state/store.js";
import { CompareTab } from "./tabs/compare.js";
import { ExploreTab } from "./tabs/explore.js";
import { LeaderboardTab, takeLeaderboardFiles } from "./tabs/leaderboard.js";
import { PracticeTab } from "./tabs/practice.js";
import { SearchTab } from "./tabs/search.js";

// `onFiles` takes what is pasted or dropped outside the tab's own drop targets.
const TABS = {
  search: { title: "Search", Content: SearchTab, onFiles: searchFile },
  practice: { title: "Practice", Content: PracticeTab, onFiles: ([file]) => setSubjectFile("attempt", file) },
  explore: { title: "Explore", Content: ExploreTab, onFiles: (files) => addFiles(OWN_PHOTOS, files) },
  compare: { title: "Compare", Content: CompareTab, onFiles: searchFile },
  leaderboard: { title: "Leaderboard", Content: LeaderboardTab, onFiles: takeLeaderboardFiles },
};

function TabList() {
  const renderTab = ([tab, { title }]) => {
    const isSelected = tab === state.tab;
    const onClick = () => isSelected || navigate({ tab });
    return html`<button type="button" role="tab" aria-selected=${isSelected} tabindex=${isSelected ? 0 : -1} onClick=${onClick}>${title}</button>`;
  };
  return html`<div role="tablist" onKeyDown=${moveFocusByArrowKey}>${Object.entries(TABS).map(renderTab)}</div>`;
}

function Notices() {
  const renderNotice = (text) => html`
    <div class="note" key=${text}>
      <span>${text}</span>
      <${Button} onClick=${() => setState({ notices: state.notices.filter((other) => other !== text) })}>Dismiss<//>
    </div>`;
  return html`
    <div id="notices" role="status">
      ${state.isOffline && html`<div class="note">The server cannot be reached. Your work is kept, and the page keeps trying.</div>`}
      ${state.notices.map(renderNotice)}
    </div>`;
}

function App() {
  const { title, Content } = TABS[state.tab];
  return html`
    <header id="masthead">
      <h1>Pose<span>Hub</span></h1>
      <p>Show it a photo, and it finds people in the same 3D pose, from any angle.</p>
      <${TabList} />
    </header>
    <${Notices} />
    <div role="tabpanel" aria-label=${title}><${Content} /></div>
    <${Viewer} /><${WebcamDialog} />`;
}

// Renders the page into `root`, now and after every change of the state.
export function mount(root) {
  const { onDrop, onPaste } = createDropTarget((files) => TABS[state.tab].onFiles(files));
  document.addEventListener("drop", onDrop);
  document.addEventListener("paste", onPaste);
  document.addEventListener("dragover", (event) => event.preventDefault());
  defineViewerResources();
  root.replaceChildren();
  subscribe(() => {
    synchronizeResources();
    render(html`<${App} />`, root);
    synchronizeHistory();
  });
  setState({});
}
