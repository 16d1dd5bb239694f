// The webcam's dialog: a timed snapshot, or a live loop. The camera is on only while the dialog is open.
import { runAction } from "../state/client.js";
import { sleep } from "../state/http.js";
import { createId } from "../state/storage.js";
import { setState, state, updateState } from "../state/store.js";
import { Button, Dialog, Note } from "./controls.js";
import { Component, html } from "./html.js";

const COUNTDOWN_SECONDS = 5;
const [SNAPSHOT_MAX_SIDE, LIVE_MAX_SIDE] = [1280, 480]; // pixels
const [ERROR_PAUSE_MS, MIN_FRAME_INTERVAL_MS] = [300, 50];

// Opens the dialog. `run(video, signal, id)` starts once there is a picture. `Overlay` and `Footer` render its results.
export const openWebcam = (options) => setState({ webcam: { id: createId(), ...options } });
const closeWebcam = () => setState({ webcam: null });

function captureFrame(video, maxSide) {
  const factor = Math.min(1, maxSide / Math.max(video.videoWidth, video.videoHeight));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [Math.round(video.videoWidth * factor), Math.round(video.videoHeight * factor)];
  canvas.getContext("2d", { willReadFrequently: true }).drawImage(video, 0, 0, canvas.width, canvas.height);
  return canvas;
}

// Returns a `run` for `openWebcam` that sends frames to `action`, one at a time, so that none waits and none is late.
export const createLiveLoop = (action, getArguments) => async (video, signal, id) => {
  while (!signal.aborted) {
    const [startTime, canvas] = [performance.now(), captureFrame(video, LIVE_MAX_SIDE)];
    const frame = canvas.toDataURL("image/jpeg", 0.85).split(",")[1];
    const actionArguments = { ...getArguments(), frame, stream_id: id, time: startTime / 1000 };
    const outcome = await runAction("live", action, actionArguments, { signal }).then(
      (result) => ({ result, error: null }),
      (error) => ({ result: null, error: error.message }),
    );
    if (signal.aborted) return;
    updateState("webcam", { ...outcome, size: [canvas.width, canvas.height] });
    document.dispatchEvent(new CustomEvent("posehub:live-update", { detail: performance.now() - startTime }));
    await sleep(outcome.error ? ERROR_PAUSE_MS : startTime + MIN_FRAME_INTERVAL_MS - performance.now());
  }
};

export function SnapshotButton({ onFiles }) {
  const run = async (video, signal) => {
    for (let secondsLeft = COUNTDOWN_SECONDS; secondsLeft > 0; secondsLeft--) {
      updateState("webcam", { secondsLeft });
      await sleep(1000);
      if (signal.aborted) return;
    }
    const jpeg = await new Promise((resolve) =>
      captureFrame(video, SNAPSHOT_MAX_SIDE).toBlob(resolve, "image/jpeg", 0.9),
    );
    closeWebcam();
    onFiles([new File([jpeg], "webcam.jpg")]);
  };
  const Overlay = ({ secondsLeft }) => html`<p class="countdown" role="timer" aria-live="assertive">${secondsLeft}</p>`;
  return html`<${Button} onClick=${() => openWebcam({ label: "Take a picture", run, Overlay })}>Webcam<//>`;
}

class CameraView extends Component {
  controller = new AbortController();

  start = async (video) => {
    if (!video) return;
    const { signal } = this.controller;
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 1280 } });
      const stopCamera = () => stream.getTracks().map((track) => track.stop());
      signal.addEventListener("abort", stopCamera);
      if (signal.aborted) stopCamera();
      video.onloadeddata = () => signal.aborted || this.props.run(video, signal, this.props.id);
      video.srcObject = stream;
    } catch {
      if (!signal.aborted) updateState("webcam", { isRefused: true });
    }
  };

  componentWillUnmount() {
    this.controller.abort();
  }

  render({ children }) {
    return html`<div class="camera"><video ref=${this.start} autoplay playsinline muted aria-label="The camera's picture" />${children}</div>`;
  }
}

export function WebcamDialog() {
  if (!state.webcam) return null;
  const { id, label, run, Overlay, Footer, isRefused } = state.webcam;
  return html`
    <${Dialog} key=${id} label=${label} onClose=${closeWebcam}>
      ${
        isRefused
          ? html`<${Note}>The camera cannot be used. Allow it for this page, and try again.<//>`
          : html`<${CameraView} id=${id} run=${run}><${Overlay} ...${state.webcam} /><//>`
      }
      ${Footer && html`<${Footer} ...${state.webcam} />`}
    <//>`;
}
