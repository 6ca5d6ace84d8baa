// Runs the search, and steps through its hits a page at a time.
import { parseQuery, queryFor } from "#viewer/model/query.js";
/** @import { Hit, Kind, Search } from "#viewer/model/types.js" */
/** @import { Session } from "#viewer/state/session.js" */

const PAGE = 100;

export class Finder {
  /** @type {Promise<void>} Each job waits for the one before. */
  #queue = Promise.resolve();
  #searched = "";

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    const refresh = session.tasks.latest(() => this.#enqueue(() => this.#refresh()), 150);
    session.store.watch(["query"], () => session.state.query !== this.#searched && refresh());
  }

  /** @param {() => Promise<void>} job */
  #enqueue(job) {
    const before = this.#queue;
    return (this.#queue = this.session.tasks.run(() => before.then(job)));
  }

  async #refresh() {
    const { store, recording, state } = this.session;
    if (state.query === this.#searched) return;
    this.#searched = state.query;
    if (!state.query.trim() || state.query.startsWith("@"))
      return store.set({ results: null, queryError: "" });
    try {
      await this.#load(parseQuery(state.query, recording.clock), "forward");
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      store.set({ results: null, queryError: error.message });
    }
  }

  /** @param {Search} search @param {"forward" | "backward"} order @param {Hit} [after] */
  async #load(search, order, after) {
    const found = await this.session.recording.source.search(search, { order, after, limit: PAGE });
    const back = order === "backward";
    const first = back ? found.count - found.skipped - found.hits.length : found.skipped;
    if (back) found.hits.reverse();
    const results = { ...found, search, first, current: null };
    this.session.store.set({ results, queryError: "" });
    return results;
  }

  /** @param {Hit} hit */
  async visit(hit) {
    const { results } = this.session.state;
    if (results) this.session.store.set({ results: { ...results, current: hit } });
    await this.session.goTo(hit);
  }

  /** Goes to the next hit, or the one before, and around at the ends. @param {1 | -1} direction */
  step(direction) {
    return this.#enqueue(async () => {
      await this.#refresh();
      const { results } = this.session.state;
      if (!results?.count) return;
      const { hits, current, first, count, search } = results;
      const next = (current ? hits.indexOf(current) : direction > 0 ? -1 : 0) + direction;
      if (hits[next]) return this.visit(hits[next]);
      const after = first + next >= 0 && first + next < count && current ? current : undefined;
      const page = await this.#load(search, direction > 0 ? "forward" : "backward", after);
      return this.visit(page.hits[direction > 0 ? 0 : page.hits.length - 1]);
    });
  }

  /** Goes to the longest match of a query. @param {string} query */
  goToLongest(query, wholeOnly = false) {
    const { recording } = this.session;
    return this.#enqueue(async () => {
      const search = { ...parseQuery(query, recording.clock), wholeOnly };
      const { hits } = await recording.source.search(search, { order: "longest", limit: 1 });
      if (hits.length) await this.session.goTo(hits[0]);
    });
  }

  /** Lists the others of a kind and name. @param {{kind: Kind, name: string}} thing */
  findAll(thing) {
    this.session.store.set({ query: queryFor(thing), list: "search" });
  }
}
