// Naming the items: inside a bar where the text fits, and else once for all alike, on a stem.

import { around, grown, middleOf } from "./layout.js";
import { labelOf } from "./words.js";

/** @import { Box, Look } from "./types.js" */
/** @import { Brush } from "./brush.js" */
/** @import { Layout } from "./layout.js" */
/** @import { Bar } from "./series.js" */

const [PADDING, SYMBOL_ROOM, LONGEST_LABEL] = [4, 12, 380];
const [MOST_STEMS, TRIES] = [10, 6]; // in a lane; on the items of one family
const [FEW_BARS, STEM_ROOM] = [12, 180]; // streams with more bars than that get a stem for so many pixels
const SHORTEST_CUT = 7; // characters; less of a name tells nothing

export class Labeller {
  /** @type {Set<string>} A lane and a text. */
  #named = new Set();
  /** @type {Set<string>} Texts that stand in some lane, in full or in brief. */
  #recognised = new Set();

  /** @param {Brush} brush @param {Layout} layout */
  constructor(brush, layout) {
    this.brush = brush;
    this.layout = layout;
  }

  /** They come first, so that a race's ends are always named.
   * @param {boolean} isShaded Bars have lost their own colours */
  nameCaptions(isShaded) {
    const { layout } = this;
    for (const { lane, start, end, look, texts, is_solid, is_total } of layout.model.panel.captions) {
      const isCut = layout.x(start) < layout.left - 0.5 || layout.x(end) > layout.right + 3;
      if (!layout.shows([start, end]) || (isCut && is_total)) continue;
      const box = layout.stretch(lane, [start, end]);
      const fits = this.brush.width(texts[0]) + 2 * PADDING < box.right - box.left;
      if (is_solid && isShaded && fits) continue; // its bar will be named, in the shade's colours
      const isWritten = (/** @type {string} */ text) =>
        (is_solid && !isShaded && this.#inside(look, box, text)) || this.#onStem(look, [box], text);
      if (texts.some(isWritten)) for (const text of texts) this.#named.add(`${lane} ${text}`);
    }
  }

  /** @param {Bar[]} bars */
  nameItems(bars) {
    const { brush } = this;
    const { model } = this.layout;
    const rest = bars.filter(({ look, box, item }) => {
      const text = box.right - box.left >= 24 && labelOf(look, model.words(item));
      if (!text || !this.#inside(look, box, text)) return true;
      this.#named.add(`${model.items.lane[item]} ${text}`);
      this.#recognised.add(text);
      return false;
    });
    const blank = rest.filter((bar) => !this.#nameBriefly(bar));
    this.#nameFamilies();
    for (const { look, box } of blank) {
      if (box.right - box.left >= 9 && brush.reserved.isFree(around(...middleOf(box), 4, 4)))
        brush.symbol(look, middleOf(box));
    }
  }

  /** Without its line, or without its time too, or else cut short.
   * @param {Bar} bar */
  #nameBriefly({ look, box, item }) {
    const [words, width] = [this.layout.model.words(item), box.right - box.left];
    const brief = width >= 30 && look.form === "bar" && labelOf(look, { ...words, where: "" });
    if (!brief) return false;
    const [name] = brief.split(", ");
    if ([brief, name].some((text) => this.#inside(look, box, text))) {
      this.#recognised.add(labelOf(look, words));
      return true;
    }
    const cut = this.brush.fit(name, width - 2 * PADDING - 1);
    return cut.length >= SHORTEST_CUT && this.#inside(look, box, cut);
  }

  /** A family is the items of a series that are described alike. */
  #nameFamilies() {
    const { layout } = this;
    const { items, panel } = layout.model;
    const families = panel.series
      .filter(({ look }) => look.one && look.form !== "band")
      .flatMap((series) => {
        /** @type {Map<number, {series: typeof series, members: number[], time: number}>} */
        const found = new Map();
        for (const item of series.items.slice(...layout.model.within(series, layout.window))) {
          if (items.end[item] < layout.window[0]) continue;
          let family = found.get(items.description[item]);
          if (!family) found.set(items.description[item], (family = { series, members: [], time: 0 }));
          family.members.push(item);
          family.time += items.end[item] - items.start[item];
        }
        return [...found.values()];
      });
    const isWork = (/** @type {(typeof families)[0]} */ { series }) =>
      panel.lanes[series.lane].role === "stream";
    const isBusy = families.filter(isWork).reduce((sum, { members }) => sum + members.length, 0) > FEW_BARS;
    // Those whose labels read the same count together, so that a count agrees with the report.
    /** @type {Map<string, (typeof families)[0]>} */
    const byText = new Map();
    for (const family of families.sort((one, other) => other.time - one.time).slice(0, 600)) {
      const key = `${family.series.lane} ${labelOf(family.series.look, layout.model.words(family.members[0]))}`;
      const earlier = byText.get(key);
      if (earlier) earlier.members = earlier.members.concat(family.members);
      else if (!this.#named.has(key)) byText.set(key, family);
    }
    const tried = panel.lanes.map(() => 0);
    const streams = panel.lanes.filter(({ role }) => role === "stream");
    let spare = Math.max(streams.length, Math.ceil((layout.right - layout.left) / STEM_ROOM));
    for (const family of byText.values()) {
      const { series, members } = family;
      const words = layout.model.words(members[0]);
      // Busy streams share a few stems, for the work that no bar names. Zooming in brings the rest.
      const [text, isRationed] = [labelOf(series.look, words), isBusy && isWork(family)];
      if (isRationed && (!spare || this.#recognised.has(text))) continue;
      if (tried[series.lane]++ >= (series.look.form === "level" ? 1 : MOST_STEMS)) continue;
      const step = Math.ceil(members.length / TRIES);
      const length = Math.ceil(members.length / step);
      const boxes = Array.from({ length }, (_, at) => layout.box(members[at * step]));
      if (!this.#onStem(series.look, boxes, labelOf(series.look, words, members.length))) continue;
      this.#recognised.add(text);
      if (isRationed) spare--;
    }
  }

  /** @param {Look} look @param {Box} box @param {string} text */
  #inside(look, box, text) {
    const { brush } = this;
    const [width, y] = [brush.width(text), middleOf(box)[1]];
    for (const symbol of look.symbol.length ? [SYMBOL_ROOM, 0] : [0]) {
      const spare = box.right - box.left - 2 * PADDING - symbol - width;
      for (const share of spare >= 0 && box.bottom - box.top >= 11 ? [0.5, 0.1, 0.9] : []) {
        const left = box.left + PADDING + share * spare;
        const whole = { left, right: left + symbol + width, top: y - 4, bottom: y + 4 };
        if (!(look.form === "band" ? brush.hasRoom(whole) : brush.reserved.isFree(whole))) continue;
        brush.write(text, [left + symbol, y], { colour: brush.theme.inkOn(look.fill) }, look.fill);
        brush.reserved.take(whole);
        if (symbol) brush.symbol(look, [left + 4, y]);
        return true;
      }
    }
    return false;
  }

  /** Above one of the boxes, or else beside or below it. A lone sliver is best named from beside.
   * @param {Look} look @param {Box[]} boxes @param {string} whole */
  #onStem(look, boxes, whole) {
    const { brush, layout } = this;
    const text = brush.fit(whole, Math.min(LONGEST_LABEL, 0.7 * (layout.right - layout.left)));
    const isSliver = look.form === "bar" && boxes.length === 1 && boxes[0].right - boxes[0].left < 24;
    const lifts = look.form === "level" ? [-10] : isSliver ? [0, -10, -13, 11] : [-10, -13, 0, 11];
    const tries = lifts.flatMap((lift) =>
      boxes.flatMap((box) => [0, 1].map((align) => ({ lift, box, align }))),
    );
    return tries.some(({ lift, box, align }) => {
      const [inset, sign] = [Math.min((box.right - box.left) / 2, 12), 1 - 2 * align];
      const stem = align ? box.right - inset : box.left + inset;
      const y = lift ? (lift < 0 ? box.top : box.bottom) + lift : middleOf(box)[1];
      const x = lift ? stem + 5 * sign : (align ? box.left : box.right) + 10 * sign;
      const place = brush.boxOf(text, [x, y], { align });
      if (place.left < layout.left || place.right > layout.width - 2) return false;
      if (
        !brush.hasRoom(grown(place, lift ? 0 : 7, -0.5)) ||
        !brush.reserved.isFree(around(stem, y, 1, lift && 1))
      )
        return false;
      brush.write(text, [x, y], { align }, brush.colours.paper);
      if (!lift) return true;
      const foot = lift < 0 && look.form !== "level" ? box.top : box.bottom;
      brush.line({ edge: look.edge ?? look.fill }, [
        [stem, foot],
        [stem, y],
        [(stem + x) / 2, y],
      ]);
      brush.inked.takeLine([stem, foot], [stem, y]);
      return true;
    });
  }
}
