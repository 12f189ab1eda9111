import { redraw } from './dom.js';

/** Something read from the server. One read runs at a time, and all that is asked meanwhile becomes one more. */
export class Resource {
  /** The last good answer, which an error does not erase. */
  data = null;
  error = null;
  #read;
  #reading = false;
  #stale = false;

  constructor(read) {
    this.#read = read;
  }

  async refresh() {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    while (this.#stale) {
      this.#stale = false;
      try {
        [this.data, this.error] = [await this.#read(), null];
      } catch (error) {
        this.error = error;
      }
      redraw();
    }
    this.#reading = false;
  }
}
