// Where this browser keeps an export's answers: one entry for each name and row, so that no tab or person replaces another's.
// Not in localStorage: Chromium sometimes gives an empty one to a file that reads it while loading.

const STORE = "answers";

const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

/** An entry is `{name, row, id, answer}`. Its answer is null once it is undone. */
export class Shelf {
  isKeeping = true; // false where storage is blocked or full. The entries then last as long as the page.
  #entries = new Map();
  #database;
  #tabs;

  /** `onChange` is called when another tab has written. */
  constructor(name, onChange) {
    this.#database = (async () => {
      const opening = indexedDB.open(name);
      opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: ["name", "row"] });
      return outcome(opening);
    })();
    this.#tabs = Object.assign(new BroadcastChannel(name), { onmessage: onChange });
  }

  get names() {
    return [...this.#entries.keys()];
  }

  /** By row. */
  of(name) {
    return this.#entries.get(name) ?? new Map();
  }

  answeredBy(name) {
    return [...this.of(name).values()].filter((entry) => entry.answer);
  }

  async read() {
    await this.#use(async (database) => {
      const entries = await outcome(database.transaction(STORE).objectStore(STORE).getAll());
      this.#entries.clear();
      for (const entry of entries) this.#hold(entry);
    });
  }

  /** Resolves once the change is on disk. */
  async write(added, removed = []) {
    for (const { name, row } of removed) this.of(name).delete(row);
    for (const entry of added) this.#hold(entry);
    await this.#use(async (database) => {
      const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
      for (const { name, row } of removed) transaction.objectStore(STORE).delete([name, row]);
      for (const entry of added) transaction.objectStore(STORE).put(entry);
      transaction.commit();
      await outcome(transaction);
      this.#tabs.postMessage(null);
    });
  }

  #hold(entry) {
    this.#entries.set(entry.name, this.of(entry.name).set(entry.row, entry));
  }

  async #use(job) {
    try {
      if (this.isKeeping) await job(await this.#database);
    } catch {
      this.isKeeping = false;
    }
  }
}
