// sessionStorage, which survives a reload and is deleted with the browser tab. If it is full or blocked, the page
// works without it.
export function readStored(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`posehub.${name}`));
  } catch {
    return null;
  }
}

export function writeStored(name, value) {
  try {
    sessionStorage.setItem(`posehub.${name}`, JSON.stringify(value));
  } catch {}
}

// A random id of 128 bits. `crypto.randomUUID` does not exist on plain HTTP.
export const createId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
