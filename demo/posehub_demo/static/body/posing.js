// Moving one joint of a pose [19][3]. Every bone keeps its length, and the torso stays rigid.
import { config } from "../state/config.js";
import {
  add,
  cross,
  dot,
  getDistance,
  getLength,
  interpolate,
  normalize,
  projectOntoPlane,
  rotateBetween,
  scale,
  subtract,
} from "./vectors.js";

const { joint_names: names, limbs } = config;
const MAX_TILT_SINE = 0.55; // of the shoulders or the hips against the spine
const MIN_TWIST_COSINE = 0.2; // between the shoulders and the hips

export const getJointIndex = (name) => names.indexOf(name);
const findJoints = (pattern) => names.filter((name) => pattern.test(name)).map(getJointIndex);
export const [HEAD, SHOULDERS, HIPS] = [/nose|eye|ear|head/, /shoulder/, /hip/].map(findJoints);
const UPPER_BODY = findJoints(/^(?!.*(hip|knee|ankle))/);

const getParent = (joint) => limbs.find(([, end]) => end === joint)?.[0];
const getChain = (joint) => [joint, ...limbs.filter(([start]) => start === joint).flatMap(([, end]) => getChain(end))];
const solveTriangleSide = (hypotenuse, side) => Math.sqrt(Math.max(0, hypotenuse ** 2 - side ** 2));
export const getMidpoint = (pose, [left, right]) => interpolate(pose[left], pose[right]);
export const getLeftDirection = (pose, [left, right]) => normalize(subtract(pose[left], pose[right]));

// Rotates `rotatedJoints` about `pivot`. `joint` stays over `target` on the screen by moving along `depthAxis`.
function rotateAboutPivot(pose, joint, pivot, rotatedJoints, target, depthAxis) {
  const [before, offset] = [subtract(pose[joint], pivot), projectOntoPlane(subtract(target, pivot), depthAxis)];
  const depth = solveTriangleSide(getLength(before), getLength(offset)) * (dot(before, depthAxis) > 0.02 ? 1 : -1);
  const after = add(offset, scale(depthAxis, depth));
  const rotatePoint = (point) => add(pivot, rotateBetween(subtract(point, pivot), before, after));
  return pose.map((point, index) => (rotatedJoints.includes(index) ? rotatePoint(point) : point));
}

// Rotates the shoulders or the hips, `pair`, about their midpoint, and translates their limbs. Null past the limits.
function twistTorso(pose, joint, pair, target, depthAxis) {
  const rotated = rotateAboutPivot(pose, joint, getMidpoint(pose, pair), pair, target, depthAxis);
  const spine = normalize(subtract(getMidpoint(pose, SHOULDERS), getMidpoint(pose, HIPS)));
  if (Math.abs(dot(getLeftDirection(rotated, pair), spine)) > MAX_TILT_SINE) return null;
  if (dot(getLeftDirection(rotated, SHOULDERS), getLeftDirection(rotated, HIPS)) < MIN_TWIST_COSINE) return null;
  return pose.map((point, index) => {
    const root = pair.find((side) => getChain(side).includes(index));
    return root === undefined ? point : add(point, subtract(rotated[root], pose[root]));
  });
}

// Two-bone inverse kinematics by the law of cosines: moves the wrist or ankle `end` towards `target`.
function solveTwoBoneIk(pose, end, target) {
  const hinge = getParent(end);
  const root = pose[getParent(hinge)];
  const [upperLength, lowerLength] = [getDistance(root, pose[hinge]), getDistance(pose[hinge], pose[end])];
  const direction = normalize(subtract(target, root));
  const span = Math.max(0.1, Math.min(getDistance(root, target), upperLength + lowerLength - 1e-3));
  const hingeOffset = (span ** 2 + upperLength ** 2 - lowerLength ** 2) / (2 * span);
  const bendDirection = projectOntoPlane(subtract(pose[hinge], root), direction);
  const bend = normalize(bendDirection, solveTriangleSide(upperLength, hingeOffset));
  return pose
    .with(hinge, add(add(root, scale(direction, hingeOffset)), bend))
    .with(end, add(root, scale(direction, span)));
}

// Returns `pose` with `joint` moved towards `target`, as seen along `depthAxis`; or null if it cannot go there.
export function moveJoint(pose, joint, target, depthAxis) {
  const rotate = (pivot, rotatedJoints) => rotateAboutPivot(pose, joint, pivot, rotatedJoints, target, depthAxis);
  if (joint === getJointIndex("head_top")) return rotate(pose[getJointIndex("neck")], HEAD);
  if (joint === getJointIndex("neck")) return rotate(getMidpoint(pose, HIPS), UPPER_BODY);
  const pair = [SHOULDERS, HIPS].find((joints) => joints.includes(joint));
  if (pair) return twistTorso(pose, joint, pair, target, depthAxis);
  const parent = getParent(joint);
  return getParent(parent) === undefined ? rotate(pose[parent], getChain(joint)) : solveTwoBoneIk(pose, joint, target);
}

// Returns `visible` with the moved `joint` and its parent set, since the user has placed them.
export const markVisible = (visible, joint) =>
  visible.map((isVisible, index) => isVisible || index === joint || index === getParent(joint));

// The camera yaw from which `pose` is seen from its front.
export function getFrontYaw(pose) {
  const [x, , z] = cross(add(getLeftDirection(pose, HIPS), getLeftDirection(pose, SHOULDERS)), [0, 1, 0]);
  return Math.atan2(x, z);
}

const getOppositeName = (name) => name.replace(/left|right/, (side) => (side === "left" ? "right" : "left"));
const swapValues = (values) => names.map((name) => values[getJointIndex(getOppositeName(name))]);

// Returns the figure with its left side doing what its right side did. It faces the same way.
export function swapSides({ pose, visible }) {
  const normal = [Math.cos(getFrontYaw(pose)), 0, -Math.sin(getFrontYaw(pose))];
  const reflectPoint = (point) => subtract(point, scale(normal, 2 * dot(point, normal)));
  return { pose: swapValues(pose).map(reflectPoint), visible: swapValues(visible) };
}
