// What the browser keeps between visits. Sandboxed frames and private windows refuse storage.

/** The stored value, or `fallback` where there is none. */
export function recall(name, fallback) {
  try {
    return JSON.parse(localStorage.getItem(`genx-${name}`)) ?? fallback;
  } catch {
    return fallback;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`genx-${name}`, JSON.stringify(value));
  } catch {}
}
