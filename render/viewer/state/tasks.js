// Work in progress: whether there is any, and what to do when it fails.

export class Tasks {
  #running = 0;

  /** @param {(busy: boolean) => void} onBusy @param {(message: string) => void} onFailure */
  constructor(onBusy, onFailure) {
    this.onBusy = onBusy;
    this.onFailure = onFailure;
  }

  /** @param {() => unknown} work */
  async run(work) {
    if (!this.#running++) this.onBusy(true);
    try {
      await work();
    } catch (error) {
      this.onFailure(error instanceof Error ? error.message : String(error));
    }
    if (!--this.#running) this.onBusy(false);
  }

  /**
   * Returns a trigger for `work`, which then runs one at a time, and once more if it was triggered
   * meanwhile. With a delay, it first waits for the triggers to pause that long.
   * @param {() => unknown} work
   */
  latest(work, delay = 0) {
    let running = false;
    let wanted = false;
    const loop = async () => {
      running = true;
      try {
        while (wanted) {
          wanted = false;
          // Even with no delay, this lets the rest of a change to the state be made first.
          await (delay ? new Promise((resolve) => setTimeout(resolve, delay)) : null);
          if (!wanted) await work();
        }
      } finally {
        running = false;
      }
    };
    return () => {
      wanted = true;
      if (!running) this.run(loop);
    };
  }
}
