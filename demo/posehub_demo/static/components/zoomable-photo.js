// A photo that can be zoomed and panned by the wheel, a drag or a pinch.
import { clamp, getDistance, interpolate } from "../body/vectors.js";
import { html } from "./html.js";

const MAX_ZOOM = 20;
const PERSON_MARGIN = 1.2;
const pointers = new Map();

// A view is {center: [x, y], extent: [width, height]}: the area of the photo that must be visible, in its pixels.
export const getWholeView = (size) => ({ center: size.map((length) => length / 2), extent: size });

export function getPersonView(size, [left, top, right, bottom]) {
  const extent = [right - left, bottom - top].map((length, axis) => clamp(length * PERSON_MARGIN, 1, size[axis]));
  const center = interpolate([left, top], [right, bottom]);
  return { center: center.map((value, axis) => clamp(value, extent[axis] / 2, size[axis] - extent[axis] / 2)), extent };
}

// `view` magnified by `factor`, within the limits for a photo of `size`.
export function zoomView({ center, extent }, size, factor) {
  const fraction = Math.max(extent[0] / size[0], extent[1] / size[1]);
  if (fraction / factor >= 1.5) return getWholeView(size);
  return { center, extent: extent.map((length) => length / Math.min(factor, fraction * MAX_ZOOM)) };
}

// `getView()` returns the current view, which may be newer than the last render.
export function ZoomablePhoto({ image, size, label, isFlipped, getView, onViewChange, children }) {
  const { center, extent } = getView();
  const centerX = isFlipped ? size[0] - center[0] : center[0];
  const onPointerDown = (event) => {
    event.currentTarget.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.clientX, event.clientY]);
  };
  const onPointerMove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [before, after] = [pointers.get(event.pointerId), [event.clientX, event.clientY]];
    const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
    pointers.set(event.pointerId, after);
    const view = zoomView(getView(), size, other ? getDistance(after, other) / (getDistance(before, other) || 1) : 1);
    const factor = 1 / event.currentTarget.getScreenCTM().a / pointers.size;
    const offset = [(after[0] - before[0]) * (isFlipped ? -1 : 1), after[1] - before[1]];
    onViewChange({
      ...view,
      center: view.center.map((value, axis) => clamp(value - offset[axis] * factor, 0, size[axis])),
    });
  };
  const onWheel = (event) => {
    event.preventDefault();
    onViewChange(zoomView(getView(), size, Math.exp(-event.deltaY / 400)));
  };
  return html`
    <svg class="large zoomable" role="img" aria-label=${label} viewBox=${[centerX - extent[0] / 2, center[1] - extent[1] / 2, ...extent].join(" ")}
      onPointerDown=${onPointerDown} onPointerMove=${onPointerMove} onWheel=${onWheel}
      onLostPointerCapture=${(event) => pointers.delete(event.pointerId)}>
      <g transform=${isFlipped ? `translate(${size[0]}) scale(-1 1)` : ""}>
        <image href=${image} width=${size[0]} height=${size[1]} />${children}
      </g>
    </svg>`;
}
