// Templates. A value in one becomes a text node or an attribute, never markup.
import htm from "../vendor/htm.js";
import { createElement } from "../vendor/preact.js";

export const html = htm.bind(createElement);
export { Component, render } from "../vendor/preact.js";
