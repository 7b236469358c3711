/**
 * Lets concurrent tests share each stop and start of a broker, which is what takes the time.
 * It stops once every test has asked for that or ended, and starts again likewise.
 */
export class SharedOutages {
  #stop;
  #start;
  #testCount = 0;
  #waiting = [];
  #isStopped = false;

  constructor({ stop, start }) {
    this.#stop = stop;
    this.#start = start;
  }

  /** Runs `body` as a subtest. It gets `whileStopped(work)`, which gives the result of `work` after the next start. */
  async test(t, title, body) {
    this.#testCount++;
    try {
      await t.test(title, () => body((work) => this.#whileStopped(work)));
    } finally {
      this.#testCount--;
      this.#proceedIfAllWait();
    }
  }

  async #whileStopped(work) {
    await this.#waitForAll();
    try {
      return await work();
    } finally {
      await this.#waitForAll();
    }
  }

  #waitForAll() {
    return new Promise((resolve) => {
      this.#waiting.push(resolve);
      this.#proceedIfAllWait();
    });
  }

  #proceedIfAllWait() {
    if (this.#waiting.length === 0 || this.#waiting.length < this.#testCount) return;
    const change = this.#isStopped ? this.#start() : this.#stop();
    this.#isStopped = !this.#isStopped;
    for (const resolve of this.#waiting.splice(0)) resolve(change);
  }
}
