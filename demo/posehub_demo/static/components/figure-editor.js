// The query as a figure that can be turned and posed.
import { createProjection, fitFraming, getScreenAxes, HEIGHT, WIDTH } from "../body/camera.js";
import { getFrontYaw, getJointIndex, markVisible, moveJoint, swapSides } from "../body/posing.js";
import { add, getDistance, scale } from "../body/vectors.js";
import { downloadFile } from "../state/client.js";
import { config } from "../state/config.js";
import { editFigure, getFigure, undoEdit } from "../state/search.js";
import { setState, state, updateState } from "../state/store.js";
import { Button } from "./controls.js";
import { formatName } from "./format.js";
import { html } from "./html.js";
import { Scene, turnCamera } from "./scene.js";

const HANDLE_JOINTS = [...new Set(config.limbs.flat().toReversed()), getJointIndex("neck"), getJointIndex("head_top")];
const COLORS = { trunk: [222, 196, 160], left: [255, 150, 100], right: [84, 186, 238] };
const VIEWS = { Front: [0, 0], Side: [Math.PI / 2, 0], Top: [0, Math.PI / 2] };
const FORMATS = { json: "OpenPose JSON", png: "OpenPose picture", glb: "3D figure" };
const LABEL = "The pose in 3D. The arrow keys turn it. Enter selects the next joint for them to move, and Escape none.";
let lastFraming = null;

const toArguments = ({ pose, visible }) => ({ pose, visible });

// The framing of `pose`. It stays fixed during a drag, so that the joint follows the pointer.
function getFraming(pose) {
  if (!state.drag || !lastFraming) lastFraming = fitFraming(pose);
  return lastFraming;
}

// The joint whose handle is nearest to `position` and contains it, or null.
function findHandle(points, position, pixelsPerCssPixel) {
  const radius = (document.querySelector("#figure .handle").offsetWidth / 2) * pixelsPerCssPixel;
  const measure = (joint) => getDistance(position, points[joint]);
  const [nearest] = HANDLE_JOINTS.toSorted((a, b) => measure(a) - measure(b));
  return measure(nearest) <= radius ? nearest : null;
}

function startDrag(position, pixelsPerCssPixel) {
  const [figure, { query }] = [getFigure(), state];
  const points = figure.pose.map(createProjection(query.camera, getFraming(figure.pose)));
  const joint = position ? findHandle(points, position, pixelsPerCssPixel) : state.activeJoint;
  const [right, down, away] = getScreenAxes(query.camera);
  setState({ activeJoint: joint });
  const move = ([x, y]) => {
    if (joint === null) return setState({ drag: { camera: turnCamera(query.camera, [x, y]) } });
    const target = add(figure.pose[joint], scale(add(scale(right, x), scale(down, y)), 1 / points[joint][3]));
    const pose = moveJoint(figure.pose, joint, target, away);
    if (pose) setState({ drag: { figure: { pose, visible: markVisible(figure.visible, joint) } } });
  };
  const end = () => {
    const { drag } = state;
    setState({ drag: null, activeJoint: position ? null : joint });
    if (state.query !== query) return;
    if (drag?.figure) editFigure(drag.figure);
    else if (drag) updateState("query", { camera: drag.camera });
  };
  return { move, end };
}

function selectJointByKey(event) {
  if (!["Enter", " ", "Escape"].includes(event.key)) return;
  event.preventDefault();
  const choices = [...HANDLE_JOINTS, null];
  const next = choices.at((choices.indexOf(state.activeJoint) + (event.shiftKey ? -1 : 1)) % choices.length);
  setState({ activeJoint: event.key === "Escape" ? null : next });
}

function Handle({ joint, point: [x, y] }) {
  const style = `left: ${(100 * x) / WIDTH}%; top: ${(100 * y) / HEIGHT}%`;
  const className = joint === state.activeJoint ? "handle active" : "handle";
  return html`<span class=${className} style=${style} data-joint=${config.joint_names[joint]} />`;
}

export function FigureEditor() {
  const figure = getFigure();
  if (!figure) return html`<div id="figure"><div class="panel empty">No pose</div></div>`;
  const [camera, framing] = [state.drag?.camera ?? state.query.camera, getFraming(figure.pose)];
  const project = createProjection(camera, framing);
  const hint = state.activeJoint === null ? "Drag it, or a joint" : formatName(config.joint_names[state.activeJoint]);
  const bodies = [{ ...toArguments(figure), colors: COLORS }];
  return html`
    <div id="figure">
      <${Scene} bodies=${bodies} hypotheses=${figure.hypotheses} camera=${camera} framing=${framing} label=${LABEL}
        startDrag=${startDrag} onKeyDown=${selectJointByKey}>
        ${HANDLE_JOINTS.map((joint) => html`<${Handle} key=${joint} joint=${joint} point=${project(figure.pose[joint])} />`)}
      <//>
      <p class="hint" aria-live="polite">${hint}</p>
    </div>`;
}

export function FigureTools() {
  const figure = getFigure();
  const { camera, undoStack } = state.query;
  const renderViewButton = ([name, [yaw, pitch]]) => {
    const onClick = () => updateState("query", { camera: { yaw: getFrontYaw(figure.pose) + yaw, pitch } });
    return html`<${Button} disabled=${!figure} onClick=${onClick}>${name}<//>`;
  };
  const renderExportButton = ([suffix, name]) => {
    const onClick = () => downloadFile("export_figure", { figure: toArguments(figure), camera, suffix });
    return html`<${Button} disabled=${!figure} onClick=${onClick}>${name}<//>`;
  };
  const toggleSize = () => setState({ isFigureEnlarged: !state.isFigureEnlarged });
  return html`
    <div class="toolbar compact centered">
      ${Object.entries(VIEWS).map(renderViewButton)}
      <${Button} disabled=${!figure} onClick=${() => editFigure(swapSides(figure))}>Swap sides<//>
      <${Button} disabled=${undoStack.length === 0} onClick=${undoEdit}>Undo<//>
      <${Button} pressed=${state.isFigureEnlarged} onClick=${toggleSize}>Enlarge<//>
      <details class="menu">
        <summary class="button">Save</summary>
        <div>${Object.entries(FORMATS).map(renderExportButton)}</div>
      </details>
    </div>`;
}
