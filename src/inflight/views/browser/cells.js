// Where an allocation's pages were, with addresses running upward.

import { clamp, firstThat } from "./numbers.js";
import { channels } from "./theme.js";

/** @import { PageMap } from "./types.js" */
/** @import { Brush } from "./brush.js" */
/** @import { Layout } from "./layout.js" */

/** How many of a map's changes have happened by then.
 * @type {(map: PageMap, time: number) => number} */
export const changesBy = (map, time) => firstThat(map.times.length, (at) => map.times[at] > time);

/** @type {(brush: Brush, layout: Layout, map: PageMap) => void} */
export function drawCells(brush, layout, map) {
  const last = map.states.length - (map.states.at(-1) ? 1 : 2);
  const freed = map.times[last + 1] ?? layout.model.panel.duration;
  brush.reserved.take(layout.lanes[map.lane]);
  if (!layout.shows([map.times[0], freed])) return;
  const box = layout.stretch(map.lane, [map.times[0], freed]);
  const image = new ImageData(Math.ceil(box.right - box.left), Math.round(box.bottom - box.top));
  const pixels = new Uint32Array(image.data.buffer);
  const colours = coloursOf(brush, map);
  /** @type {[number, Uint32Array]} */
  let [shown, column] = [-1, new Uint32Array()];
  for (let x = 0; x < image.width; x++) {
    // A column shows the state at its end, so that the last change is never lost.
    const state = clamp(changesBy(map, layout.time(box.left + x + 1) + 1e-9) - 1, 0, last);
    if (state !== shown) {
      const cells = map.states[(shown = state)];
      column = columnOf(colours, cells, image.height);
      for (const cell in map.legend) if (cells.includes(cell)) brush.explain(map.legend[cell]);
    }
    for (let y = 0; y < image.height; y++) {
      pixels[y * image.width + x] = column[2 * (image.height - 1 - y) + ((x + y) % 6 < 2 ? 1 : 0)];
    }
  }
  const sheet = new OffscreenCanvas(image.width, image.height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  brush.context.imageSmoothingEnabled = false;
  brush.context.drawImage(sheet, box.left, box.top, box.right - box.left, image.height);
  brush.box({ edge: brush.colours.faint, width: 0.75 }, box);
}

/** Red, green, blue and stripes, by a cell's character code. Stripes say "in several places" without colour.
 * @type {(brush: Brush, map: PageMap) => number[][]} */
function coloursOf({ theme, colours }, map) {
  /** @type {number[][]} */
  const table = [];
  for (const [cell, { fill, hatched }] of Object.entries(map.legend)) {
    table[cell.charCodeAt(0)] = [...channels(theme.of(fill ?? colours.paper)), Number(hatched)];
  }
  return table;
}

/** Each row's pixel off a stripe, and on one. Cells are averaged, as sampling would turn alternating ones into bands.
 * @type {(colours: number[][], cells: string, rows: number) => Uint32Array} */
function columnOf(colours, cells, rows) {
  const [bytes, mean] = [new Uint8ClampedArray(8 * rows).fill(255), new Float64Array(4)];
  for (let row = 0; row < rows; row++) {
    const first = Math.floor((row * cells.length) / rows);
    const count = Math.max(Math.floor(((row + 1) * cells.length) / rows) - first, 1);
    mean.fill(0);
    for (let at = first; at < first + count; at++) {
      for (let part = 0; part < 4; part++) mean[part] += colours[cells.charCodeAt(at)][part] / count;
    }
    for (let part = 0; part < 3; part++) {
      bytes[8 * row + part] = mean[part];
      bytes[8 * row + 4 + part] = mean[part] + 0.7 * mean[3] * (255 - mean[part]);
    }
  }
  return new Uint32Array(bytes.buffer);
}
