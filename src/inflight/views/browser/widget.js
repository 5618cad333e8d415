// The entry for anywidget. widget.py is its other half.

import { element } from "./dom.js";
import { mount } from "./mount.js";

/** @import { View } from "./view.js" */

/** @typedef {{html: DataView, still_class: string, can_fail: boolean}} Traits */
/**
 * @typedef {object} WidgetModel
 * @property {<Name extends keyof Traits>(name: Name) => Traits[Name]} get
 * @property {(event: string, listener: (reply: {id: number, html: string}) => void) => void} on
 * @property {(request: {id: number, finding: number}) => void} send
 */

/** @param {{model: WidgetModel, el: HTMLElement}} widget */
function render({ model, el }) {
  const content = element("div", "live");
  // JupyterLab would take our keys, such as a slider's arrows. It looks for this on the focused element.
  content.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element) target.setAttribute("data-lm-suppress-shortcuts", "");
  });
  el.append(element("style", {}, `.${model.get("still_class")} {display: none}`), content);
  /** @type {Map<number, (html: string) => void>} */
  const awaited = new Map();
  model.on("msg:custom", ({ id, html }) => awaited.get(id)?.(html));
  /** @type {(finding: number) => Promise<string>} */
  const makeItFail = (finding) =>
    new Promise((resolve) => {
      const id = Math.random();
      awaited.set(id, resolve);
      model.send({ id, finding });
    });

  let life = new AbortController();
  /** @type {View | null} */
  let view = null;
  function update() {
    life.abort();
    life = new AbortController();
    // It is drawn off the page, so that JupyterLab's styles and layout are worked out only once.
    const draft = element("div");
    draft.innerHTML = new TextDecoder().decode(model.get("html"));
    const next = mount(draft, life.signal, model.get("can_fail") ? makeItFail : undefined, view);
    content.replaceChildren(...draft.childNodes);
    // A reader who has zoomed in, or is stepping, wants to see the same with the control's new value.
    const { window, extent, scene, mode } = view?.state ?? {};
    if (next && window && window !== scene?.window && String(window) !== String(extent))
      next.state.place(window[0], 0, window[1] - window[0]);
    if (next && mode && mode !== "look") next.state.toggle(mode);
    view = next ?? view;
  }
  model.on("change:html", update);
  update();
  return () => life.abort();
}

export default { render };
