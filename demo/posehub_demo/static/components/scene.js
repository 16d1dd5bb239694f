// Shaded 3D bodies on a floor. Dragging the background, or the arrow keys, turn the camera.
import { createProjection, HEIGHT, WIDTH } from "../body/camera.js";
import { drawMannequins } from "../body/mannequin.js";
import { clamp } from "../body/vectors.js";
import { config } from "../state/config.js";
import { html } from "./html.js";

const RADIANS_PER_PIXEL = 0.0055;
const KEY_STEP = 30; // pixels of the canvas
const KEY_OFFSETS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const FLOOR_LINES = [-0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75]; // metres
const SOLE_DEPTH = 0.075; // metres from the lowest joint to the floor
const drawnInputs = new WeakMap();

// `camera` after a drag by [x, y] pixels of the canvas.
export const turnCamera = ({ yaw, pitch }, [x, y]) => ({
  yaw: yaw + x * RADIANS_PER_PIXEL,
  pitch: clamp(pitch + y * RADIANS_PER_PIXEL, -Math.PI / 2, Math.PI / 2),
});

function tracePath(segments, project) {
  return segments.map((points) => `M${points.map((point) => project(point).slice(0, 2)).join("L")}`).join("");
}

const getBones = (pose) => config.links.map(([start, end]) => [pose[start], pose[end]]);

function Floor({ bodies, center: [centerX, , centerZ], project }) {
  const height = Math.max(...bodies.flatMap(({ pose }) => pose.map(([, y]) => y))) + SOLE_DEPTH;
  const toFloor = (x, z) => [centerX + x, height, centerZ + z];
  const [low, high] = [FLOOR_LINES[0], FLOOR_LINES.at(-1)];
  const outline = [toFloor(low, low), toFloor(low, high), toFloor(high, high), toFloor(high, low)];
  const lines = FLOOR_LINES.flatMap((offset) => [
    [toFloor(offset, low), toFloor(offset, high)],
    [toFloor(low, offset), toFloor(high, offset)],
  ]);
  const shadows = bodies.flatMap(({ pose }) => getBones(pose.map(([x, , z]) => [x, height, z])));
  return html`
    <path class="floor" d=${tracePath([outline], project)} />
    <path class="grid" d=${tracePath(lines, project)} />
    <path class="shadow" d=${tracePath(shadows, project)} />`;
}

// `startDrag(position, pixelsPerCssPixel)` returns {move(offset), end()}, in pixels of the canvas. For an arrow key,
// `position` is null. `hypotheses` are poses to draw as faint lines.
export function Scene({ bodies, hypotheses = [], camera, framing, label, startDrag, onKeyDown, children }) {
  const project = createProjection(camera, framing);
  const drawCanvas = (canvas) => {
    const inputs = JSON.stringify([bodies, camera, framing]);
    if (!canvas || drawnInputs.get(canvas) === inputs) return;
    drawnInputs.set(canvas, inputs);
    drawMannequins(canvas, bodies, camera, project);
  };
  const onPointerDown = (down) => {
    const element = down.currentTarget;
    if (down.button !== 0 || !down.isPrimary) return;
    const { left, top, width } = element.getBoundingClientRect();
    const factor = WIDTH / width;
    const drag = startDrag([(down.clientX - left) * factor, (down.clientY - top) * factor], factor);
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) =>
      event.isPrimary && drag.move([(event.clientX - down.clientX) * factor, (event.clientY - down.clientY) * factor]);
    element.onlostpointercapture = () => {
      element.onpointermove = null;
      drag.end();
    };
  };
  const handleKey = (event) => {
    if (!(event.key in KEY_OFFSETS)) return onKeyDown?.(event);
    event.preventDefault();
    const drag = startDrag(null);
    drag.move(KEY_OFFSETS[event.key].map((direction) => direction * KEY_STEP));
    drag.end();
  };
  return html`
    <div class="panel scene" tabindex="0" role="application" aria-label=${label} onPointerDown=${onPointerDown} onKeyDown=${handleKey}>
      <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" aria-hidden="true">
        <${Floor} bodies=${bodies} center=${framing.center} project=${project} />
        ${hypotheses.map((pose) => html`<path class="hypothesis" d=${tracePath(getBones(pose), project)} />`)}
      </svg>
      <canvas width=${WIDTH} height=${HEIGHT} ref=${drawCanvas} />
      ${children}
    </div>`;
}
