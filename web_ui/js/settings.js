// What this browser remembers. Where storage is blocked, settings last as long as the page.

export function recall(key) {
  try {
    return localStorage.getItem(`rlhp.${key}`);
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    localStorage.setItem(`rlhp.${key}`, value);
  } catch {
    // Nothing is lost but convenience.
  }
}
