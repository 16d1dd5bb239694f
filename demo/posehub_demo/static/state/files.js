// The user's files, by id. The server asks for one when it lacks it, so a new session gets them again unprompted.
import { config } from "./config.js";
import { createId, readStored, writeStored } from "./storage.js";

const MAX_PREVIEWS = 8;
const files = new Map();
// Small copies of recent queries as [id, name, data URL], which serve after a reload.
let previews = readStored("previews") ?? [];

// Returns why the server would refuse `file`, or null.
export function checkFileSize(file) {
  if (file.size <= config.max_upload_bytes) return null;
  return `${file.name} is larger than the limit of ${config.max_upload_bytes / 2 ** 20} MiB.`;
}

export function registerFile(file) {
  const id = createId();
  files.set(id, file);
  return id;
}

export const forgetFile = (id) => files.delete(id);

export function storePreview(id, name, dataUrl) {
  previews = [...previews.filter(([otherId]) => otherId !== id), [id, name, dataUrl]].slice(-MAX_PREVIEWS);
  writeStored("previews", previews);
}

// Resolves to the file `id`, or else to its preview, or else to null.
export async function loadFile(id) {
  if (files.has(id)) return files.get(id);
  const [, name, dataUrl] = previews.find(([otherId]) => otherId === id) ?? [];
  if (!dataUrl) return null;
  return new File([await (await fetch(dataUrl)).blob()], `${name.replace(/\.\w+$/, "")}.jpg`);
}
