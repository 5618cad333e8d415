// The scene's colours, for a light page or a dark one.

/** @import { Palette } from "./types.js" */

/** @type {(colour: string) => number[]} */
export const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** @param {number[]} rgb */
function luminance(rgb) {
  const [red, green, blue] = rgb.map((channel) => (channel / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** A page whose text is light is dark, whichever program shows it.
 * @param {Element} page */
export const looksDark = (page) =>
  luminance((getComputedStyle(page).color.match(/[\d.]+/g) ?? ["0", "0", "0"]).map(Number)) > 0.3;

export class Theme {
  /** @param {Palette} palette @param {boolean} isDark */
  constructor(palette, isDark) {
    this.palette = palette;
    this.isDark = isDark;
  }

  /** @param {string} colour */
  of(colour) {
    return (this.isDark && this.palette.dark[colour]) || colour;
  }

  /** Mostly paper.
   * @param {string} colour */
  pale(colour) {
    const paper = channels(this.of(this.palette.colours.paper));
    const mixed = channels(this.of(colour)).map((channel, at) => Math.round(0.3 * channel + 0.7 * paper[at]));
    return `#${mixed.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
  }

  /** Black or white, whichever stands out more. Neither is in the palette, so neither is changed.
   * @param {string | null} fill */
  inkOn(fill) {
    return luminance(channels(this.of(fill ?? this.palette.colours.paper))) > 0.19 ? "#000" : "#fff";
  }
}

/** @type {(changed: () => void, signal: AbortSignal) => void} */
export function watchTheme(changed, signal) {
  const observer = new MutationObserver(changed);
  for (const node of [document.documentElement, document.body]) observer.observe(node, { attributes: true });
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", changed, { signal });
}
