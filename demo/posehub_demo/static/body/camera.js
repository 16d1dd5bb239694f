// Projection of poses (metres; x right, y down, z away) onto the scene's canvas.
import { dot, getDistance, interpolate, subtract } from "./vectors.js";

export const [WIDTH, HEIGHT] = [640, 800]; // pixels of the canvas
const CAMERA_DISTANCE = 5; // metres
const MARGIN = 0.22; // metres, for the hands, the feet and the head

// The screen's right, down and away directions in the pose's frame, for a camera at `yaw` and `pitch` radians.
export function getScreenAxes({ yaw, pitch }) {
  const [cosYaw, sinYaw, cosPitch, sinPitch] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  return [
    [cosYaw, 0, -sinYaw],
    [-sinYaw * sinPitch, cosPitch, -cosYaw * sinPitch],
    [sinYaw * cosPitch, sinPitch, cosYaw * cosPitch],
  ];
}

// The centre and the pixels per metre at which `points` fit on the canvas from every side.
export function fitFraming(points) {
  const findCorner = (pick) => [0, 1, 2].map((axis) => pick(...points.map((point) => point[axis])));
  const center = interpolate(findCorner(Math.min), findCorner(Math.max));
  const radius = Math.max(0.85, ...points.map((point) => getDistance(point, center)));
  const horizontalRadius = Math.max(...points.map(([x, , z]) => Math.hypot(x - center[0], z - center[2])));
  return { center, pixelsPerMetre: Math.min(HEIGHT / (radius + MARGIN), WIDTH / (horizontalRadius + MARGIN)) / 2 };
}

// Returns a function from a point to [x, y, depth, pixels per metre at that depth], in the canvas's pixels.
export function createProjection(camera, { center, pixelsPerMetre }) {
  const axes = getScreenAxes(camera);
  return (point) => {
    const [x, y, z] = axes.map((axis) => dot(axis, subtract(point, center)));
    const factor = (pixelsPerMetre * CAMERA_DISTANCE) / Math.max(1, CAMERA_DISTANCE + z);
    return [WIDTH / 2 + x * factor, HEIGHT / 2 + y * factor, z * pixelsPerMetre, factor];
  };
}
