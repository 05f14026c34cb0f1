// The result. Python draws it in parts, which go around the editor; clicks and keys go back as actions.

import { box, button, dataOf, element, redraw } from "../dom";
import { STEP_KEYS } from "./stepper";

/** Says whether there was a kernel to send it to. */
export type Act = (name: string, value?: unknown) => boolean;

const KEYS: Record<string, [string, unknown?]> = {
  ArrowUp: ["move", [-1, 0]],
  ArrowDown: ["move", [1, 0]],
  ArrowLeft: ["move", [0, -1]],
  ArrowRight: ["move", [0, 1]],
  PageUp: ["move", [-8, 0]],
  PageDown: ["move", [8, 0]],
  n: ["next"],
  w: ["worst"],
  "+": ["zoom_in"],
  "-": ["zoom_out"],
};

const grid = (className: string, name: string) =>
  element("div", {
    className: `wl-report wl-result ${className}`,
    tabIndex: 0,
    role: "group",
    ariaLabel: `${name}; arrow keys move`,
  });

export class Viewer {
  readonly parts = {
    head: box("wl-report wl-result wl-head"),
    tools: element("div", { className: "wl-report wl-result wl-tools", tabIndex: -1 }),
    body: grid("wl-body", "result"),
    inputs: grid("wl-inputs", "inputs of the case"),
    card: element("div", { className: "wl-report wl-result wl-card", tabIndex: -1 }),
    foot: element("div", { className: "wl-report wl-result wl-foot", tabIndex: -1 }),
  };
  private readonly drawn = new Map<HTMLElement, string>();

  constructor(private readonly act: Act) {
    for (const part of Object.values(this.parts)) {
      part.addEventListener("click", (event) => this.onClick(event));
      part.addEventListener("keydown", (event) => this.onKey(event));
      part.addEventListener("change", ({ target }) => {
        if (target instanceof HTMLSelectElement) act(target.dataset.action ?? "", target.value);
      });
    }
  }

  draw(html: string) {
    const pieces = html.split("<!--part-->").slice(1);
    for (const [at, part] of Object.values(this.parts).entries()) {
      if (this.drawn.get(part) === pieces[at]) continue;
      this.drawn.set(part, pieces[at]);
      redraw(part, pieces[at] ?? "");
      for (const line of navigator.clipboard ? part.querySelectorAll(".wl-repeat code") : []) {
        const copy = button("Copy", async () => {
          await navigator.clipboard.writeText(line.textContent ?? "");
          copy.textContent = "Copied";
        });
        line.after(copy);
      }
    }
  }

  private onClick(event: Event) {
    const { action, value, at, block } = dataOf(event, "button[data-action], [data-at], [data-block]");
    const sheet = Number(dataOf(event, "[data-sheet]").sheet ?? 0);
    if (action) this.act(action, value && JSON.parse(value));
    if (at) this.act("select", [sheet, JSON.parse(at)]);
    if (block) this.act("block", [...JSON.parse(block), sheet]);
  }

  private onKey(event: KeyboardEvent) {
    const { target } = event;
    const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
    const action: [string, unknown?] | undefined = key in STEP_KEYS ? ["step", STEP_KEYS[key]] : KEYS[key];
    if (target instanceof HTMLInputElement && key === "Enter") this.act(target.dataset.action ?? "", target.value);
    if ((target as Element).matches("input, select") || event.ctrlKey || event.metaKey || !action) return;
    event.preventDefault();
    this.act(...action);
  }
}
