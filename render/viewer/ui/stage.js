// Keeps the canvases and the rows' labels up to date with the state.
import { canvasSurface } from "#viewer/draw/canvas.js";
import { drawOverview } from "#viewer/draw/overview.js";
import { RULER_HEIGHT, Scene } from "#viewer/draw/scene.js";
import { drawTimeline } from "#viewer/draw/timeline.js";
import { TileCache } from "#viewer/model/tiles.js";
import { byId } from "#viewer/ui/dom.js";
import { Labels } from "#viewer/ui/labels.js";
import { startLookahead } from "#viewer/ui/lookahead.js";
/** @import { Session } from "#viewer/state/session.js" */

export class Stage {
  plot = /** @type {HTMLCanvasElement} */ (byId("plot"));
  overview = /** @type {HTMLCanvasElement} */ (byId("overview"));
  #scroller = byId("scroller");
  #size = { width: 0, height: 0, gutter: 0 };
  #overviewSize = { width: 0, height: 0 };
  #framePending = false;
  /** The scrollbar's position as it was last set or read here. */
  #scrollTop = 0;
  #lookAhead = startLookahead((view) => {
    const { recording, layout, state } = this.session;
    const ahead = { ...state, view: this.session.clamped(view) };
    return new Scene({ recording, layout, state: ahead }, this.tiles, this.#size);
  });

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.tiles = new TileCache(session.recording.source);
    this.labels = new Labels(session);
    this.#measure();

    const fetchTiles = session.tasks.latest(() => this.#fetchTiles());
    const refresh = () => {
      this.plot.ariaBusy = "true";
      fetchTiles();
      this.#drawSoon();
    };
    session.store.watch(
      ["view", "scroll", "pinned", "flipped", "filter", "active", "charts"],
      refresh,
    );
    session.store.watch(
      ["subject", "measure", "arrows", "wakeups", "results", "theme", "callers"],
      () => this.#drawSoon(),
    );
    new ResizeObserver(() => {
      this.#measure();
      refresh();
    }).observe(this.plot);
    this.#scroller.addEventListener("scroll", () => {
      if (this.#scroller.scrollTop === this.#scrollTop) return;
      session.scrollTo((this.#scrollTop = this.#scroller.scrollTop));
    });
  }

  get scene() {
    return new Scene(this.session, this.tiles, this.#size);
  }

  #measure() {
    const { clientWidth: width, clientHeight: height } = this.plot;
    this.#size = { width, height, gutter: byId("labels").clientWidth };
    this.#overviewSize = { width: this.overview.clientWidth, height: this.overview.clientHeight };
    this.session.height = height - RULER_HEIGHT;
  }

  async #fetchTiles() {
    const { laneIds, state, step } = this.scene;
    const missing = this.tiles.missing(laneIds, state.view, step);
    if (!missing.length) return;
    await this.tiles.load(missing, step, laneIds.length);
    this.#drawSoon();
  }

  #drawSoon() {
    if (this.#framePending) return;
    this.#framePending = true;
    this.session.tasks.run(async () => {
      await new Promise(requestAnimationFrame);
      // A layout that has shrunk may leave the rows scrolled out of sight.
      this.session.scrollTo(this.session.state.scroll);
      this.#framePending = false;
      this.#draw();
    });
  }

  #draw() {
    const { scene, session } = this;
    const { pinned, rest } = session.layout;
    drawTimeline(canvasSurface(this.plot, this.#size, devicePixelRatio), scene);
    const strip = canvasSurface(this.overview, this.#overviewSize, devicePixelRatio);
    drawOverview(strip, session, this.#overviewSize);
    this.labels.show(scene);
    if (!session.recording.source.served) this.#lookAhead(scene.state.view);
    this.plot.ariaBusy = String(
      this.tiles.missing(scene.laneIds, scene.state.view, scene.step).length > 0,
    );
    byId("spacer").style.height = `${Math.max(pinned.height + rest.height - session.height, 0)}px`;
    if (Math.abs(this.#scrollTop - session.state.scroll) < 1) return;
    this.#scroller.scrollTop = session.state.scroll;
    this.#scrollTop = this.#scroller.scrollTop;
  }
}
