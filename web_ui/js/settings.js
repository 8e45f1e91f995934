// What this browser remembers. Where storage is blocked, settings last as long as the page.

export function recall(key, storage = "localStorage") {
  try {
    return window[storage].getItem(`rlhp.${key}`);
  } catch {
    return null;
  }
}

export function remember(key, value, storage = "localStorage") {
  try {
    window[storage].setItem(`rlhp.${key}`, value);
  } catch {
    // Nothing is lost but convenience.
  }
}
