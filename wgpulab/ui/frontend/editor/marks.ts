// What is drawn over a shader's text: its errors and hazards, lines that never ran, and folded sections.

import { codeFolding, foldEffect, foldedRanges, foldGutter, foldService, unfoldEffect } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { type EditorState, StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

export interface Mark {
  line: number;
  column: number | null;
  message: string;
  fails: boolean;
}

// The headings that render.py puts above the generated parts.
const HEADING = /^\/\/ ---- .* ----$/gm;

const MARGIN_PX = 8;

function sections(doc: Text) {
  const found = [...doc.toString().matchAll(HEADING)];
  return found.map(({ index, 0: heading }, at) => ({
    from: index + heading.length,
    to: (found[at + 1]?.index ?? doc.length + 1) - 1,
  }));
}

export const lineOf = (state: EditorState, number: number) =>
  state.doc.line(Math.max(1, Math.min(number, state.doc.lines)));

const setUnreached = StateEffect.define<number[]>();
const DIMMED = Decoration.line({ class: "wl-unreached", attributes: { title: "No thread ran this line." } });
const unreached = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(dimmed, { effects, docChanged, state }) {
    const lines: number[] | undefined = effects.find((each) => each.is(setUnreached))?.value;
    if (!lines) return docChanged ? Decoration.none : dimmed;
    return Decoration.set(
      lines.map((line) => DIMMED.range(lineOf(state, line).from)),
      true,
    );
  },
  provide: (field) => EditorView.decorations.from(field),
});

export const marking = [
  unreached,
  lintGutter(),
  foldGutter(),
  codeFolding({ placeholderText: "show" }),
  foldService.of(
    ({ doc }, from, to) =>
      (doc.sliceString(from, from + 7) === "// ----" && sections(doc).find((each) => each.from === to)) || null,
  ),
];

export function foldGenerated(view: EditorView) {
  view.dispatch({ effects: sections(view.state.doc).map((range) => foldEffect.of(range)) });
}

export function showMarks(view: EditorView, marks: Mark[]) {
  const diagnostics = marks.map(({ line, column, message, fails }) => {
    const { from, to, text } = lineOf(view.state, line);
    const start = Math.min(from + (column ? column - 1 : text.search(/\S|$/)), to);
    const end = column ? (view.state.wordAt(start)?.to ?? Math.min(start + 1, to)) : to;
    return { from: start, to: end, message, severity: fails ? ("error" as const) : ("warning" as const) };
  });
  view.dispatch(setDiagnostics(view.state, diagnostics));
}

export function dim(view: EditorView, lines: number[]) {
  view.dispatch({ effects: setUnreached.of(lines) });
}

/** Unfolds a line and scrolls to it. The notebook itself stays where it is. */
export function reveal(view: EditorView, line: number) {
  const { from } = lineOf(view.state, line);
  foldedRanges(view.state).between(from, from, (from, to) => view.dispatch({ effects: unfoldEffect.of({ from, to }) }));
  view.requestMeasure({
    read: () => view.lineBlockAt(Math.min(from, view.state.doc.length)),
    write: ({ top, bottom }) => {
      const { scrollTop, clientHeight } = view.scrollDOM;
      if (top < scrollTop + MARGIN_PX || bottom > scrollTop + clientHeight - MARGIN_PX)
        view.scrollDOM.scrollTop = top - clientHeight / 2;
    },
  });
}
