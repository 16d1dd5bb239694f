export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const formatName = (name) => name.replaceAll("_", " ");
export const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const formatDuration = (milliseconds) => `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;

export function formatTime(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
