// Each line's share of the kernel's cost, as a bar in the gutter.

import { RangeSet, StateEffect, StateField } from "@codemirror/state";
import { type EditorView, GutterMarker, gutter } from "@codemirror/view";
import { element } from "../dom";
import type { Shader } from "../explorer/panel";
import { lineOf } from "./marks";

class Bar extends GutterMarker {
  constructor(
    private readonly share: number,
    private readonly words: string,
  ) {
    super();
  }

  toDOM() {
    const percent = Math.round(100 * this.share);
    const bar = element("div", { title: `Simulated: ${this.words}` }, percent ? `${percent}%` : "·");
    bar.style.backgroundColor = `rgba(240, 90, 20, ${0.08 + 0.8 * Math.sqrt(this.share)})`;
    return bar;
  }
}

const setHeat = StateEffect.define<Shader["heat"]>();
const bars = StateField.define<RangeSet<Bar>>({
  create: () => RangeSet.empty,
  update(shown, { effects, changes, state }) {
    const lines: Shader["heat"] | undefined = effects.find((each) => each.is(setHeat))?.value;
    if (!lines) return shown.map(changes);
    return RangeSet.of(lines.map(([line, share, words]) => new Bar(share, words).range(lineOf(state, line).from)));
  },
});

export const heat = [bars, gutter({ class: "wl-heat", markers: (view) => view.state.field(bars) })];

export function showHeat(view: EditorView, lines: Shader["heat"]) {
  view.dispatch({ effects: setHeat.of(lines) });
}
