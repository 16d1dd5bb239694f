// Small controls. Each shows the value that it is given, and calls back only when the user has changed it.
import { retryResource, stopResource } from "../state/resources.js";
import { state } from "../state/store.js";
import { Component, html } from "./html.js";

export const Button = ({ primary, pressed, children, ...attributes }) =>
  html`<button type="button" class=${primary ? "button primary" : "button"} aria-pressed=${pressed} ...${attributes}>${children}</button>`;

export const Note = ({ children }) => (children ? html`<p class="note" role="status">${children}</p>` : null);

// `choices` are values, or [value, text] pairs.
export const Select = ({ label, value, choices, onChange, ...attributes }) => html`
  <label class="field">
    <span>${label}</span>
    <select aria-label=${label} value=${value} onChange=${(event) => onChange(event.target.value)} ...${attributes}>
      ${choices
        .map((choice) => (Array.isArray(choice) ? choice : [choice, choice]))
        .map(([choice, text]) => html`<option key=${choice} value=${choice}>${text}</option>`)}
    </select>
  </label>`;

export const Checkbox = ({ label, checked, onChange, ...attributes }) => html`
  <label class="checkbox">
    <input type="checkbox" checked=${checked} onChange=${(event) => onChange(event.target.checked)} ...${attributes} />
    ${label}
  </label>`;

// An input that keeps what is being typed or slid through re-renders, and calls `onCommit(input)` when that ends.
export class DraftInput extends Component {
  state = { draft: null };

  render({ value, onCommit, ...attributes }, { draft }) {
    const commit = (event) => {
      if (event.target.value !== String(value)) onCommit(event.target);
      this.setState({ draft: null });
    };
    const onInput = (event) => this.setState({ draft: event.target.value });
    return html`<input value=${draft ?? value} onInput=${onInput} onChange=${commit} ...${attributes} />`;
  }
}

export function FileButton({ onFiles, children, primary = true, ...attributes }) {
  const onChange = ({ target }) => {
    const files = [...target.files];
    target.value = ""; // so that the same file can be chosen again
    if (files.length > 0) onFiles(files);
  };
  return html`
    <label class=${`button file ${primary ? "primary" : ""}`}>
      <input type="file" onChange=${onChange} ...${attributes} />${children}
    </label>`;
}

// The attributes that make an element take the files that are dropped or pasted on it.
export function createDropTarget(onFiles) {
  const takeFiles = (event) => {
    const files = [...(event.dataTransfer ?? event.clipboardData).files];
    if (files.length === 0 || event.defaultPrevented) return;
    event.preventDefault();
    onFiles(files);
  };
  return { onDrop: takeFiles, onPaste: takeFiles };
}

// A key handler for a group of buttons that is one Tab stop: the arrow keys move the focus within it.
export function moveFocusByArrowKey(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  buttons.at((buttons.indexOf(event.target) + step) % buttons.length).focus();
}

// The progress of the resource in `slot` with a Stop button, or why it has no result.
export function ResourceStatus({ slot }) {
  const { status, error, progress } = state.resources[slot] ?? {};
  if (status === "error" || status === "stopped") {
    return html`
      <div class="note" role="alert">
        <span>${error ?? "Stopped."}</span>
        <${Button} onClick=${() => retryResource(slot)}>${error ? "Try again" : "Start again"}<//>
      </div>`;
  }
  if (status !== "loading" || !progress) return null;
  const { task, done, total } = progress;
  return html`
    <div class="progress" role="status">
      <span>${task || "Working"}${total > 1 ? `: ${done} of ${total}` : "…"}</span>
      <progress aria-label="Progress" key=${total > 1} ...${total > 1 ? { value: done, max: total } : {}} />
      <${Button} onClick=${() => stopResource(slot)}>Stop<//>
    </div>`;
}

// A modal dialog, whose header with the Close button stays in view.
export class Dialog extends Component {
  setElement = (element) => {
    this.element = element ?? this.element;
  };

  componentDidMount() {
    this.element.showModal();
  }

  componentWillUnmount() {
    this.isUnmounted = true;
    this.element.close(); // returns the focus to where it was
  }

  render({ label, title = label, onClose, children, ...attributes }) {
    const requestClose = () => this.isUnmounted || onClose();
    return html`
      <dialog ref=${this.setElement} aria-label=${label} onClose=${requestClose} ...${attributes}>
        <header><h2>${title}</h2><${Button} onClick=${requestClose}>Close<//></header>
        ${children}
      </dialog>`;
  }
}
