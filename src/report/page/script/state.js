// What the reader has chosen. It lives in the address, so that any view can be shared as a link.

export function readState() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * The address of the present view with some choices changed. An empty one goes back to its default.
 * @param {Record<string, string>} changes
 */
export function linkTo(changes) {
  const state = readState();
  for (const [key, value] of Object.entries(changes)) {
    if (value) state.set(key, value);
    else state.delete(key);
  }
  return `#${state}`;
}

/**
 * @param {Record<string, string>} changes
 * @param {"pushState" | "replaceState"} step
 */
export function choose(changes, step = "pushState") {
  history[step](null, "", linkTo(changes));
  dispatchEvent(new Event("choice"));
}
