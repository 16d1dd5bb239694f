// The pickers of the gallery, the options and the methods. The methods come from the registry, so plugins appear here.
import { config, OWN_PHOTOS } from "../state/config.js";
import { canSearchPair, changeSetting, chooseMethod, getDisabledOptions } from "../state/search.js";
import { state, updateState } from "../state/store.js";
import { Button, Checkbox, DraftInput, Select } from "./controls.js";
import { capitalize } from "./format.js";
import { html } from "./html.js";

const CAMERAS = [
  ["any", "Any angle"],
  ["same", "Same angle"],
  ["other", "Other angles"],
  ["front", "From the front"],
  ["three-quarter", "Three-quarter view"],
  ["side", "From the side"],
  ["back", "From behind"],
  ["above", "From above"],
  ["below", "From below"],
];
const PART_NAMES = { whole: "Whole body", upper: "Upper body" };
const ROLES = { detector: "finds people's joints", lifter: "turns joints into 3D", matcher: "compares poses" };

const bindOption = (name) => (value) => updateState("options", { [name]: value });

export const GalleryPicker = () => html`
  <${Select} label="Gallery" value=${state.options.gallery} choices=${[...config.galleries, OWN_PHOTOS]} onChange=${bindOption("gallery")} />`;

// `disabled` gives the reason for each option that has no effect.
export function OptionPickers({ disabled = getDisabledOptions() }) {
  const { camera, part, mirror, pair, keepCopies } = state.options;
  const parts = config.parts.map((name) => [name, PART_NAMES[name] ?? capitalize(name)]);
  return html`
    <${Select} label="Camera" value=${disabled.camera ? "any" : camera} choices=${CAMERAS} disabled=${Boolean(disabled.camera)} onChange=${bindOption("camera")} />
    <${Select} label="Body part" value=${disabled.part ? "whole" : part} choices=${parts} disabled=${Boolean(disabled.part)} onChange=${bindOption("part")} />
    <div class="checkboxes">
      <${Checkbox} label="Mirror images too" checked=${mirror || Boolean(disabled.mirror)} disabled=${Boolean(disabled.mirror)} onChange=${bindOption("mirror")} />
      <${Checkbox} label="List copies separately" checked=${keepCopies} onChange=${bindOption("keepCopies")} />
      ${!state.query.figure && (pair || canSearchPair()) && html`<${Checkbox} label="Two people together" checked=${pair} onChange=${bindOption("pair")} />`}
    </div>
    ${Object.values(disabled).map((reason) => reason && html`<p class="hint full-row">${reason}</p>`)}`;
}

export function MethodPicker({ kind }) {
  const name = state.methods[kind];
  const title = `The ${kind} ${ROLES[kind]}. ${config.methods[kind][name].summary}`;
  const choices = Object.keys(config.methods[kind]);
  return html`<${Select} label=${capitalize(kind)} title=${title} value=${name} choices=${choices} onChange=${(value) => chooseMethod(kind, value)} />`;
}

function SettingInput({ label, value, setting, onChange }) {
  if (typeof setting.value === "boolean")
    return html`<${Checkbox} label=${label} checked=${value} onChange=${onChange} />`;
  if (setting.choices.length > 0)
    return html`<${Select} label=${label} value=${value} choices=${setting.choices} onChange=${onChange} />`;
  const isNumber = typeof setting.value === "number";
  const attributes = isNumber
    ? { type: "number", min: setting.min, max: setting.max, step: setting.is_integer ? 1 : "any", required: true }
    : { type: "text", maxLength: 200 };
  // An empty or out-of-range number is refused by the browser's own message, and the value stays.
  const onCommit = (input) => input.reportValidity() && onChange(isNumber ? input.valueAsNumber : input.value);
  return html`<label class="field"><span>${label}</span><${DraftInput} value=${value} onCommit=${onCommit} ...${attributes} /></label>`;
}

function MethodSettings({ kind }) {
  const name = state.methods[kind];
  const { summary, settings } = config.methods[kind][name];
  const changed = state.settings[`${kind}/${name}`] ?? {};
  const renderSetting = ([settingName, setting]) => {
    const [label, onChange] = [`${name}: ${settingName}`, (value) => changeSetting(kind, settingName, value)];
    return html`
      <div class="setting" key=${label}>
        <${SettingInput} label=${label} value=${changed[settingName] ?? setting.value} setting=${setting} onChange=${onChange} />
        <${Button} aria-label=${`Reset ${label}`} disabled=${!(settingName in changed)} onClick=${() => onChange(undefined)}>Reset<//>
        <p class="hint">${setting.help}</p>
      </div>`;
  };
  return html`
    <section>
      <p><b>The ${kind} ${name}</b> ${ROLES[kind]}. ${summary}</p>
      ${kind === "detector" && html`<${MethodPicker} kind=${kind} />`}
      ${Object.entries(settings).map(renderSetting)}
    </section>`;
}

export const SettingsPanel = () => html`
  <details class="card" id="settings">
    <summary>About the methods, and their settings</summary>
    ${["matcher", "lifter", "detector"].map((kind) => html`<${MethodSettings} key=${kind} kind=${kind} />`)}
  </details>`;
