// What the debugger draws over a shader: the current line, its callers, and the values at the ends of lines.

import { type Range, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";
import { element } from "../dom";
import type { Annotation, Debugger } from "../explorer/panel";
import { lineOf } from "./marks";

class Values extends WidgetType {
  constructor(private readonly values: Annotation[]) {
    super();
  }

  eq(other: Values) {
    return JSON.stringify(other.values) === JSON.stringify(this.values);
  }

  toDOM() {
    return element("span", { className: "wl-inline" }, ...this.values.flatMap((each) => [" ", chip(each)]));
  }
}

function chip({ label, text, detail, source, is_operand, is_old, is_fault }: Annotation) {
  const age = is_old ? "\nFrom an earlier iteration." : "";
  const node = element(
    "span",
    { title: `${detail}${age}${source ? "\nClick to go to the step that made it." : ""}` },
    label && `${label}${label === "returns" ? "" : " ="} `,
    element("b", {}, text),
  );
  node.classList.toggle("wl-operand", is_operand);
  node.classList.toggle("wl-old", is_old);
  node.classList.toggle("wl-gpu", label.startsWith("GPU:"));
  node.classList.toggle("wl-fault", is_fault);
  if (source) node.dataset.source = JSON.stringify(source);
  return node;
}

const setPlace = StateEffect.define<Debugger | null>();

export const values = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(shown, { effects, docChanged, state }) {
    const effect = effects.find((each) => each.is(setPlace));
    if (!effect) return docChanged ? Decoration.none : shown;
    const place: Debugger | null = effect.value;
    if (!place) return Decoration.none;
    const ranges: Range<Decoration>[] = place.frames.map(({ line }) =>
      Decoration.line({ class: line === place.line ? "wl-spotlight" : "wl-caller" }).range(lineOf(state, line).from),
    );
    for (const [line, each] of Object.entries(place.annotations))
      ranges.push(Decoration.widget({ widget: new Values(each), side: 1 }).range(lineOf(state, Number(line)).to));
    return Decoration.set(ranges, true);
  },
  provide: (field) => EditorView.decorations.from(field),
});

export function showValues(view: EditorView, place: Debugger | null) {
  view.dispatch({ effects: setPlace.of(place) });
}
