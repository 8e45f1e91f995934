/** Counts the seconds for which a query could be seen. */
export class Stopwatch {
  #banked = 0;
  #since = null;

  get seconds() {
    return Math.round(this.#banked + (this.#since === null ? 0 : performance.now() - this.#since)) / 1000;
  }

  set running(running) {
    this.#banked = 1000 * this.seconds;
    this.#since = running ? performance.now() : null;
  }

  reset() {
    this.#banked = 0;
    if (this.#since !== null) this.#since = performance.now();
  }
}
