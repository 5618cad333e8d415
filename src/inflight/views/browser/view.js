// A scene as a live view: its parts, and when they are drawn.

import { showDetails } from "./details.js";
import { element, fill } from "./dom.js";
import { Figure } from "./figure.js";
import { followPointers } from "./gestures.js";
import { followKeys, HELP } from "./keys.js";
import { legendEntry } from "./legend.js";
import { residencySlider } from "./residency.js";
import { State } from "./state.js";
import { Stepper } from "./stepper.js";
import { showTable } from "./table.js";
import { looksDark, Theme, watchTheme } from "./theme.js";
import { toolbarOf } from "./toolbar.js";
import { counted, duration } from "./words.js";

/** @import { Look, Palette, Scene } from "./types.js" */

export class View {
  /** @type {Map<string, Look>} It only grows, so that the page does not jump during a pan. */
  #explained = new Map();
  #frame = 0;
  width = 0; // as last drawn

  /** Fills `root`, which holds the data. Everything stops when `signal` is aborted.
   * @param {HTMLElement} root @param {AbortSignal} signal */
  constructor(root, signal) {
    /** @type {{scene: Scene, palette: Palette}} */
    const { scene, palette } = JSON.parse(root.querySelector("script")?.textContent ?? "");
    const state = (this.state = new State(scene));
    this.root = Object.assign(root, { view: this });
    this.page = root.parentElement ?? root;
    this.theme = new Theme(palette, false);
    this.figures = state.models.map((model) => new Figure(model, state));
    const label = `${root.dataset.alt} The arrow keys select operations.`;
    this.stage = element(
      "div",
      { class: "inflight-stage", "aria-label": label, tabindex: 0, role: "application" },
      ...this.figures.map((one) => one.root),
    );
    this.legend = element("div", "legend");
    this.notes = element("div", "notes");
    this.details = element("div", { class: "inflight-details", "aria-live": "polite" });
    this.table = element("div", { class: "inflight-table", hidden: "" });
    const help = element(
      "dl",
      { class: "inflight-help", hidden: "" },
      ...HELP.flatMap(([how, what]) => [element("dt", {}, how), element("dd", {}, what)]),
    );
    const toolbar = toolbarOf(state, { "As text": this.table, Help: help }, () =>
      showTable(this.table, state),
    );
    const caption = this.page.querySelector(":scope > * > .inflight-caption");
    const scrubber =
      scene.cursor === null ? new Stepper(state, signal).root : residencySlider(state, caption);
    fill(root, toolbar, help, this.stage, scrubber, this.details, this.legend, this.notes, this.table);

    for (const figure of this.figures) followPointers(figure, state, this.stage);
    followKeys(this.stage, state);
    state.follow(["selection"], () => this.#describe());
    state.follow(["window", "selection", "mode", "cursor", "measured"], () => this.#drawSoon());
    const resized = new ResizeObserver(() => this.#fitPage());
    resized.observe(root);
    signal.addEventListener("abort", () => resized.disconnect());
    watchTheme(() => this.#fitPage(), signal);
  }

  #describe() {
    const hadFocus = this.details.matches(":focus-within");
    showDetails(this.details, this.state, this.theme);
    if (hadFocus) this.stage.focus({ preventScroll: true });
  }

  #fitPage() {
    if (this.stage.clientWidth !== this.width || looksDark(this.page) !== this.theme.isDark) this.#drawSoon();
  }

  #drawSoon() {
    this.#frame ||= requestAnimationFrame(() => this.draw());
  }

  draw(width = this.stage.clientWidth, isDark = looksDark(this.page)) {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    this.width = width;
    if (width < 100) return; // it is hidden, or not on the page yet
    const [theme, explained] = [new Theme(this.theme.palette, isDark), this.#explained.size];
    const isRecoloured = theme.isDark !== this.theme.isDark || !this.root.dataset.theme;
    if (isRecoloured) this.#recolour(theme);
    for (const figure of this.figures) {
      for (const [name, look] of figure.draw(width, theme)) this.#explained.set(name, look);
    }
    if (isRecoloured || this.#explained.size > explained) {
      fill(this.legend, ...[...this.#explained.values()].map((look) => legendEntry(look, theme)));
    }
    this.#note();
    showTable(this.table, this.state);
  }

  /** @param {Theme} theme */
  #recolour(theme) {
    this.theme = theme;
    this.root.dataset.theme = theme.isDark ? "dark" : "light";
    for (const [name, colour] of Object.entries(theme.palette.colours)) {
      this.root.style.setProperty(`--inflight-${name}`, theme.of(colour));
    }
    this.#describe();
  }

  #note() {
    const { measured, scene } = this.state;
    const arrows = this.figures.reduce((sum, figure) => sum + figure.arrowsLeftOut, 0);
    const notes = [
      ...scene.notes,
      arrows > 0 && `${counted(arrows, "arrow")} would hide the bars. Zoom in to see them.`,
      measured && `Between the two points: ${duration(Math.abs(measured[1] - measured[0]))}.`,
    ];
    fill(this.notes, ...notes.map((note) => note && element("div", {}, note)));
  }
}
