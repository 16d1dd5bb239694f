// An artist's mannequin of ellipsoids, ray-cast with a depth buffer. It needs no WebGL.
import { getScreenAxes, HEIGHT, WIDTH } from "./camera.js";
import { getJointIndex, getLeftDirection, getMidpoint, HIPS, SHOULDERS } from "./posing.js";
import { add, cross, dot, getDistance, interpolate, normalize, projectOntoPlane, scale, subtract } from "./vectors.js";

// Each limb's joints, with the radii in metres of their spheres and of the two bones between them.
const LIMBS = [
  { joints: ["shoulder", "elbow", "wrist"], jointRadii: [0.056, 0.037, 0.027], boneRadii: [0.048, 0.04] },
  { joints: ["hip", "knee", "ankle"], jointRadii: [0.07, 0.053, 0.036], boneRadii: [0.078, 0.056] },
];
const UNSEEN_COLOR = [218, 222, 230];
const LIGHT = normalize([-0.45, -0.6, -0.66]);
const HALFWAY = normalize(add(LIGHT, [0, 0, -1]));
const depths = new Float32Array(WIDTH * HEIGHT);

// An ellipsoid at `center` whose `radii` lie along `axis`, along the perpendicular part of `side`, and across both.
function createEllipsoid(center, axis, side, radii, color) {
  const first = normalize(axis);
  const second = normalize(projectOntoPlane(add(side, [1e-3, 2e-3, 3e-3]), first));
  return { center, axes: [first, second, cross(first, second)], radii, color };
}

function buildLimb(getPoint, isVisible, left, side, { joints, jointRadii, boneRadii }, sideColor) {
  const names = joints.map((joint) => `${side}_${joint}`);
  const [points, colors] = [names.map(getPoint), names.map((name) => (isVisible(name) ? sideColor : UNSEEN_COLOR))];
  const spheres = points.map((point, index) =>
    createEllipsoid(point, [0, 1, 0], left, Array(3).fill(jointRadii[index]), scale(colors[index], 0.9)),
  );
  const bones = boneRadii.map((radius, index) => {
    const [start, end] = points.slice(index);
    const radii = [0.57 * getDistance(start, end) + 1e-3, radius, radius];
    return createEllipsoid(interpolate(start, end, 0.47), subtract(end, start), left, radii, colors[index + 1]);
  });
  const direction = normalize(subtract(points[2], points[1]));
  const toes = normalize(add(cross(direction, left), scale(direction, 0.25)));
  const extremity =
    joints[0] === "hip"
      ? createEllipsoid(
          add(points[2], add(scale(toes, 0.06), scale(direction, 0.03))),
          toes,
          left,
          [0.115, 0.044, 0.034],
          colors[2],
        )
      : createEllipsoid(add(points[2], scale(direction, 0.07)), direction, left, [0.075, 0.022, 0.04], colors[2]);
  return [...spheres, ...bones, extremity];
}

function buildMannequin({ pose, visible, colors }) {
  const getPoint = (name) => pose[getJointIndex(name)];
  const isVisible = (name) => visible?.[getJointIndex(name)] ?? true;
  const [pelvis, thorax] = [getMidpoint(pose, HIPS), getMidpoint(pose, SHOULDERS)];
  const [hipLeft, shoulderLeft] = [getLeftDirection(pose, HIPS), getLeftDirection(pose, SHOULDERS)];
  const [spine, spineLength] = [subtract(thorax, pelvis), getDistance(thorax, pelvis) + 1e-3];
  const createSection = (height, left, [length, width, depth]) =>
    createEllipsoid(
      interpolate(pelvis, thorax, height),
      spine,
      left,
      [length * spineLength, width, depth],
      colors.trunk,
    );
  const [neck, headTop] = [getPoint("neck"), getPoint("head_top")];
  const [head, headAxis] = [interpolate(neck, headTop, 0.56), normalize(subtract(headTop, neck))];
  const face = normalize(projectOntoPlane(subtract(getPoint("nose"), head), headAxis));
  const neckRadii = [0.7 * getDistance(thorax, head) + 1e-3, 0.043, 0.043];
  return [
    createSection(0.08, hipLeft, [0.25, 0.155, 0.105]),
    createSection(0.38, add(hipLeft, shoulderLeft), [0.3, 0.115, 0.088]),
    createSection(0.73, shoulderLeft, [0.36, 0.152, 0.11]),
    createSection(0.95, shoulderLeft, [
      0.13,
      0.56 * getDistance(...SHOULDERS.map((joint) => pose[joint])) + 1e-3,
      0.07,
    ]),
    createEllipsoid(interpolate(thorax, head, 0.4), subtract(head, thorax), shoulderLeft, neckRadii, colors.trunk),
    createEllipsoid(head, headAxis, face, [0.115, 0.096, 0.08], colors.trunk),
    createEllipsoid(
      add(head, add(scale(face, 0.092), scale(headAxis, -0.015))),
      headAxis,
      face,
      [0.028, 0.022, 0.016],
      scale(colors.trunk, 0.72),
    ),
    ...["left", "right"].flatMap((side) =>
      LIMBS.flatMap((limb, index) =>
        buildLimb(getPoint, isVisible, [shoulderLeft, hipLeft][index], side, limb, colors[side]),
      ),
    ),
  ];
}

// Writes the visible pixels of one ellipsoid. With Q its quadratic form, a surface point d has d·Qd = 1 and normal Qd.
function rasterizeEllipsoid(pixels, { center, axes, radii, color }, screenAxes, project) {
  const [centerX, centerY, centerZ, pixelsPerMetre] = project(center);
  const directions = axes.map((axis) => screenAxes.map((screenAxis) => dot(screenAxis, axis)));
  const lengths = scale(radii, pixelsPerMetre);
  const sumAxes = (getTerm) =>
    directions.reduce((sum, direction, index) => sum + getTerm(direction, lengths[index]), 0);
  const getEntry = ([row, column]) =>
    sumAxes((direction, length) => (direction[row] * direction[column]) / length ** 2);
  const [xx, xy, xz, yy, yz, zz] = ["00", "01", "02", "11", "12", "22"].map(getEntry);
  const [extentX, extentY] = [0, 1].map((axis) =>
    Math.sqrt(sumAxes((direction, length) => (direction[axis] * length) ** 2)),
  );
  const [endX, endY] = [Math.min(WIDTH, centerX + extentX), Math.min(HEIGHT, centerY + extentY)];
  for (let row = Math.max(0, Math.ceil(centerY - extentY)); row < endY; row++) {
    for (let column = Math.max(0, Math.ceil(centerX - extentX)); column < endX; column++) {
      const x = column - centerX;
      const y = row - centerY;
      const linear = xz * x + yz * y;
      const discriminant = linear * linear - zz * (xx * x * x + 2 * xy * x * y + yy * y * y - 1);
      if (discriminant < 0) continue;
      const z = (-linear - Math.sqrt(discriminant)) / zz;
      const index = row * WIDTH + column;
      if (centerZ + z >= depths[index]) continue;
      depths[index] = centerZ + z;
      const normalX = xx * x + xy * y + xz * z;
      const normalY = xy * x + yy * y + yz * z;
      const normalZ = linear + zz * z;
      const inverseLength = 1 / Math.sqrt(normalX * normalX + normalY * normalY + normalZ * normalZ);
      const diffuse = (normalX * LIGHT[0] + normalY * LIGHT[1] + normalZ * LIGHT[2]) * inverseLength;
      const specular = (normalX * HALFWAY[0] + normalY * HALFWAY[1] + normalZ * HALFWAY[2]) * inverseLength;
      // Farther surfaces are darker, which helps to read depth.
      const brightness = (0.5 + 0.55 * Math.max(diffuse, -0.15)) * (1 - (0.22 * depths[index]) / pixelsPerMetre);
      const highlight = specular > 0.85 ? 1500 * (specular - 0.85) ** 2 : 0;
      for (let channel = 0; channel < 3; channel++)
        pixels[4 * index + channel] = color[channel] * brightness + highlight;
      pixels[4 * index + 3] = 255;
    }
  }
}

// Draws `bodies` on `canvas`. A body is {pose, visible?, colors: {trunk, left, right}}, with colours as [r, g, b].
export function drawMannequins(canvas, bodies, camera, project) {
  const image = new ImageData(WIDTH, HEIGHT);
  const screenAxes = getScreenAxes(camera);
  depths.fill(Number.POSITIVE_INFINITY);
  for (const ellipsoid of bodies.flatMap(buildMannequin))
    rasterizeEllipsoid(image.data, ellipsoid, screenAxes, project);
  canvas.getContext("2d").putImageData(image, 0, 0);
}
