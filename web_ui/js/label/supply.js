// The query on screen and the one after it.

import { json, sleep } from "../api.js";
import { fetchVideos, release } from "../clips.js";
import { labeller } from "../name.js";
import { run } from "../run.js";

const RETRY_SECONDS = 1;

/** A query is `{id, clips, videos}`. `onQuery` gets each, or null, and takes its videos over. */
export class QuerySupply {
  current = null;
  #next = null;
  #onQuery;
  #controller = null;
  #active = false;
  #held = false;

  constructor(onQuery) {
    this.#onQuery = onQuery;
  }

  /** Only the labelling view takes queries: someone who watches should lease none. */
  set active(active) {
    if (active === this.#active) return;
    this.#active = active;
    this.check();
  }

  /** Asks the server again which query should be on screen. */
  check() {
    if (!this.#held) this.#restart(true);
  }

  /** Fetches the clips again, since they were drawn in another view. */
  async reload() {
    if (this.#held || !this.current) return;
    const shown = this.current;
    const loaded = await this.#load(shown).catch(() => null);
    if (loaded && this.current === shown && !this.#held) this.#show(loaded);
    else loaded?.videos.forEach(release);
    if (!this.#held) this.#restart(!this.current);
  }

  /** Keeps the current query on screen until `advance`, `goBackTo` or `resume`. */
  hold() {
    this.#held = true;
  }

  resume() {
    this.#held = false;
    this.#restart(!this.current);
  }

  advance() {
    const next = this.#next;
    this.#next = null;
    this.#show(next);
    this.resume();
  }

  async goBackTo(query) {
    this.#controller?.abort();
    this.#show(await this.#load(query).catch(() => null)); // failing that, the server offers it first
    this.resume();
  }

  #show(query) {
    if (query === this.current) return;
    this.current = query;
    this.#onQuery(query);
  }

  async #restart(fromCurrent) {
    this.#controller?.abort();
    this.#next?.videos.forEach(release);
    this.#next = null;
    if (!this.#active) return;
    const { signal } = (this.#controller = new AbortController());
    try {
      if (fromCurrent) {
        const first = await this.#fetch(null, signal);
        if (this.#held) return;
        this.#show(first);
        run.refresh();
      }
      this.#next = await this.#fetch(this.current.id, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async #load(query, signal) {
    return { id: query.id, clips: query.clips, videos: await fetchVideos(query.clips, signal) };
  }

  /** Waits for the labeller's first query, or for the one that follows `after`, for however long it takes. */
  async #fetch(after, signal) {
    for (;;) {
      try {
        const parameters = new URLSearchParams({ labeller: labeller.name, ...(after !== null && { after }) });
        const query = await json(`api/query?${parameters}`, { signal });
        if (query === null) {
          if (after === null && !this.#held) this.#show(null);
        } else if (query.id !== this.current?.id || String(query.clips) !== String(this.current.clips)) {
          return await this.#load(query, signal);
        } else if (after === null) {
          return this.current;
        } // else a resumed run had forgotten the lease, and has now renewed it
      } catch (error) {
        signal.throwIfAborted();
        if (error.status === 410) {
          if (after !== null) this.check();
          else if (!this.#held) this.#show(null);
          await run.until(() => run.wantsLabels || signal.aborted);
        } else {
          await sleep(RETRY_SECONDS);
        }
      }
    }
  }
}
