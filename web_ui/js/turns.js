/** Runs jobs one at a time, in the order given. */
export class Turns {
  #last = Promise.resolve();
  #jobs = 0;

  get busy() {
    return this.#jobs > 0;
  }

  /** Resolves once the job has had its turn. */
  take(job) {
    this.#jobs += 1;
    this.#last = this.#last.then(job).catch(reportError).then(() => void (this.#jobs -= 1));
    return this.#last;
  }
}
