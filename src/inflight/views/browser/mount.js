// Bringing an output to life: its view, and the buttons on its findings.

import { button, element } from "./dom.js";
import { View } from "./view.js";

/** @typedef {(finding: number) => Promise<string>} MakeItFail Resolves to the HTML of another output */

/** `output` is the element that views/output.py makes. It may be off the page if it `replaces` a view.
 * @type {(output: Element, signal: AbortSignal, makeItFail?: MakeItFail, replaces?: View | null) => View | null} */
export function mount(output, signal, makeItFail, replaces) {
  const root = output.querySelector(".inflight-view");
  if (!(root instanceof HTMLElement)) return null;
  const view = new View(root, signal);
  for (const finding of output.querySelectorAll("[data-finding]")) {
    const [panel, number] = (finding.getAttribute("data-finding") ?? "").split(":").map(Number);
    const model = view.state.models[panel];
    const { items, look } = model.panel.notices[number];
    const show = () => {
      view.state.showFinding(model, number);
      view.details.scrollIntoView({ block: "nearest" });
      view.stage.scrollIntoView({ block: "nearest" });
      view.stage.focus({ preventScroll: true });
    };
    const stored = output.querySelector(`template[data-failure="${number}"]`);
    const ask = stored ? async () => stored.innerHTML : makeItFail;
    const failer =
      look && items.length > 0 && panel === 0 && ask && failButton(finding, () => ask(number), signal);
    finding.append(element("div", "row", items.length > 0 && button("Show in the timeline", show), failer));
  }
  view.draw(replaces?.width, replaces?.theme.isDark);
  return view;
}

/** @type {(finding: Element, ask: () => Promise<string>, signal: AbortSignal) => HTMLElement} */
function failButton(finding, ask, signal) {
  const result = element("div", { class: "inflight-failure", "aria-live": "polite" });
  return button("Make it fail", async () => {
    result.textContent = "Running it again. This waits for any cell that is running, and needs the kernel.";
    finding.after(result);
    result.innerHTML = await ask();
    if (result.firstElementChild) mount(result.firstElementChild, signal);
  });
}
