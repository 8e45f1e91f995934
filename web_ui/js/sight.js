// Whether a person can see some clips. No answer is taken on clips that they cannot.

const LEAST_SHARE = 0.75; // of each clip, that must be on screen
const SCROLLING_MS = 1000;

/** An answer sooner than this was meant for something else, such as the query before. */
export const UNSEEN_SECONDS = 0.3;

const hasPicture = (clip) => (clip.matches("img") ? clip.complete && clip.naturalWidth > 0 : clip.readyState >= clip.HAVE_CURRENT_DATA);

function isInWindow(clip) {
  const { top, bottom, height } = clip.getBoundingClientRect();
  return height > 0 && Math.min(bottom, innerHeight) - Math.max(top, 0) >= LEAST_SHARE * height - 1;
}

export class Sight {
  #clips = [];
  #loaded = new Set();
  #onScreen = new Map(); // by clip, once the observer has told. It also knows of a frame that is scrolled away.
  #observer = new IntersectionObserver((entries) => this.#notice(entries), { threshold: LEAST_SHARE });
  #watching = null;
  #timer = null;
  #wasLongEnough = false;
  #scrolledAt = -Infinity;
  #onChange;
  #seconds;

  /** `seconds`: for how long the clips must have been in view, without a break. */
  constructor(onChange, seconds = UNSEEN_SECONDS) {
    this.#onChange = onChange;
    this.#seconds = seconds;
  }

  /** Videos or images, in place of those before. */
  watch(clips) {
    this.#watching?.abort();
    this.#observer.disconnect();
    this.#clips = clips;
    this.#loaded = new Set(clips.filter(hasPicture));
    this.#onScreen.clear();
    const { signal } = (this.#watching = new AbortController());
    const notice = ({ type, target }) => {
      if (type === "error") this.#loaded.delete(target);
      else this.#loaded.add(target);
      this.#update();
    };
    for (const clip of clips) {
      this.#observer.observe(clip);
      for (const type of ["load", "loadeddata", "error"]) clip.addEventListener(type, notice, { signal });
    }
    if (clips.length) document.addEventListener("visibilitychange", () => this.#update(), { signal });
    this.#update();
  }

  /** Whether every clip has a picture, and is on screen in a visible tab. */
  get isInView() {
    return this.#clips.length > 0 && !document.hidden && this.#clips.every((clip) => this.#loaded.has(clip) && this.#onScreen.get(clip));
  }

  /** Whether an answer may be taken. The observer is a frame late, so the window is measured too. */
  get isSeen() {
    return this.#wasLongEnough && this.#clips.every(isInWindow);
  }

  /** Whether scrolling would bring a clip into view. */
  get isScrolledAway() {
    return this.#clips.some((clip) => clip.offsetHeight > 0 && (this.#onScreen.get(clip) === false || !isInWindow(clip)));
  }

  /** For ↑ and ↓, which are answers too. Someone who scrolls with them does not stop just as the clips come into view. */
  keyScrolls(hasNothingToAnswer) {
    const scrolls = hasNothingToAnswer || this.isScrolledAway || performance.now() - this.#scrolledAt < SCROLLING_MS;
    if (scrolls) this.#scrolledAt = performance.now();
    return scrolls;
  }

  #notice(entries) {
    for (const { target, intersectionRatio } of entries) {
      if (this.#clips.includes(target)) this.#onScreen.set(target, intersectionRatio >= LEAST_SHARE);
    }
    this.#update();
  }

  #update() {
    if (this.isInView) {
      this.#timer ??= setTimeout(() => {
        this.#wasLongEnough = true;
        this.#onChange();
      }, 1000 * this.#seconds);
    } else {
      clearTimeout(this.#timer);
      this.#timer = null;
      this.#wasLongEnough = false;
    }
    this.#onChange();
  }
}
