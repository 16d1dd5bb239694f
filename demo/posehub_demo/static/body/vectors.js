// Vectors as arrays of numbers.
export const add = (a, b) => a.map((value, axis) => value + b[axis]);
export const subtract = (a, b) => a.map((value, axis) => value - b[axis]);
export const scale = (vector, factor) => vector.map((value) => value * factor);
export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
export const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
export const getLength = (vector) => Math.hypot(...vector);
export const getDistance = (a, b) => getLength(subtract(a, b));
export const normalize = (vector, length = 1) => scale(vector, length / (getLength(vector) || 1));
export const interpolate = (a, b, fraction = 0.5) => add(a, scale(subtract(b, a), fraction));
export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

// The component of `vector` that is perpendicular to the unit vector `axis`.
export const projectOntoPlane = (vector, axis) => subtract(vector, scale(axis, dot(vector, axis)));

// `vector` after the smallest rotation that takes the direction `from` to `to`, by Rodrigues' formula.
export function rotateBetween(vector, from, to) {
  const [start, end] = [normalize(from), normalize(to)];
  const [axis, cosine] = [cross(start, end), Math.max(dot(start, end), -0.9999)];
  return add(add(scale(vector, cosine), cross(axis, vector)), scale(axis, dot(axis, vector) / (1 + cosine)));
}
