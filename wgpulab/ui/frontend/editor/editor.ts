// The shaders that ran, to read and to edit.

import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  indentUnit,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
import { EditorState } from "@codemirror/state";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { box, button, element } from "../dom";
import type { Panel, Shader } from "../explorer/panel";
import type { Act } from "../explorer/viewer";
import { parser } from "./language";
import { foldGenerated, light, marking, reveal, showMarks } from "./marks";

const WGSL = StreamLanguage.define(parser);
const themed = (name: string, otherwise: string) => `var(--jp-mirror-editor-${name}-color, ${otherwise})`;
const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: themed("keyword", "#080"), fontWeight: "600" },
  { tag: tags.comment, color: themed("comment", "#408080"), fontStyle: "italic" },
  { tag: tags.number, color: themed("number", "#080") },
  { tag: tags.meta, color: themed("meta", "#a2f") },
  { tag: tags.atom, color: themed("atom", "#88f") },
  { tag: tags.standard(tags.variableName), color: themed("builtin", "#080") },
  { tag: tags.propertyName, color: themed("property", "#05a") },
]);

export class Editor {
  private readonly view = new EditorView();
  private readonly picker = element("select", { ariaLabel: "pass", onchange: () => this.pick() });
  private readonly runButton = button("Run", () => this.run(), {
    className: "wl-primary",
    title: "Ctrl+Enter or Shift+Enter",
  });
  private readonly reset = button("Reset", () => this.drop(), {
    title: "Back to the original shader. Undo brings your edit back.",
  });
  private readonly status = element("span", { className: "wl-hint" });
  readonly messages = box("wl-messages");
  readonly node = box(
    "wl-editor",
    box("wl-toolbar", this.runButton, this.reset, this.picker, this.status),
    this.view.dom,
    this.messages,
  );
  private shaders: Shader[] = [];
  private shown = 0;
  private identity = "";
  private ran = ""; // the text that was last sent to run, or received
  private drafted = ""; // the text that Python last heard of
  private decorated = "";
  private note = "";

  constructor(
    private readonly act: Act,
    private readonly post: Act,
    private readonly onTyping: () => void,
  ) {}

  private get text() {
    return this.view.state.doc.toString();
  }

  /** Called before any change of case too, so that text that has not run is never drawn over. */
  runIfChanged() {
    if (this.text !== this.ran) this.run();
  }

  sendDraft() {
    if (this.text === this.drafted) return;
    this.drafted = this.text;
    this.post("draft", [this.shown, this.text]);
  }

  update({ shaders, draft, spotlight, error, starts_from_plain }: Panel) {
    this.note = starts_from_plain ? "Edits start from plain" : "";
    this.shaders = shaders;
    if (!shaders.length) return;
    if (draft && !this.identity) {
      // The page was reloaded, or this is a second view.
      this.show(draft.position);
      this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert: draft.text } });
    }
    const isTyping = this.text !== this.ran;
    const decorated = JSON.stringify([shaders, draft, spotlight, error, this.note]);
    if (decorated === this.decorated) return;
    const hasMoved = JSON.stringify(JSON.parse(this.decorated || "[]")[2]) !== JSON.stringify(spotlight);
    this.decorated = decorated;
    this.picker.replaceChildren(
      ...shaders.map(({ name, is_edited }, at) =>
        element("option", {}, `${shaders.length > 1 ? `${at + 1}: ` : ""}${name}${is_edited ? " (edited)" : ""}`),
      ),
    );
    const wanted = hasMoved && spotlight ? spotlight[0] : this.shown;
    if (!isTyping) this.show(Math.min(wanted, shaders.length - 1));
    this.picker.selectedIndex = this.shown;
    const current = [draft, shaders[this.shown]].find((each) => each?.text === this.text);
    if (current) showMarks(this.view, current.marks);
    const line = spotlight?.[0] === this.shown && !isTyping ? spotlight[1] : null;
    light(this.view, line);
    if (line && hasMoved) reveal(this.view, line);
    if (error?.line && !isTyping) reveal(this.view, error.line);
    this.showStatus();
  }

  private run() {
    this.ran = this.drafted = this.text;
    this.act("edit", [this.shown, this.text]);
    this.showStatus();
    return true;
  }

  private drop() {
    this.ran = this.drafted = this.text;
    this.decorated = "";
    this.act("edit", [this.shown, null]);
  }

  private pick() {
    const position = this.picker.selectedIndex;
    this.runIfChanged();
    this.show(position);
    showMarks(this.view, this.shaders[position].marks);
    this.showStatus();
  }

  private show(position: number) {
    const { name, text } = this.shaders[position];
    const identity = `${position} ${name}`;
    const isSamePass = identity === this.identity;
    const doc = text.replace(/\r\n?/g, "\n");
    this.shown = position;
    this.identity = identity;
    this.ran = this.drafted = doc;
    if (isSamePass && doc === this.text) return;
    // Within one pass the history stays, so that a reset can be undone, apart from what was typed just before it.
    const changes = { from: 0, to: this.view.state.doc.length, insert: doc };
    if (isSamePass) this.view.dispatch({ changes, annotations: isolateHistory.of("full") });
    else this.view.setState(this.stateFor(doc));
    foldGenerated(this.view);
  }

  private showStatus() {
    const isTyping = this.text !== this.ran;
    this.status.textContent = isTyping ? "Not run yet: Ctrl+Enter" : this.note;
    this.node.classList.toggle("wl-unrun", isTyping);
    this.reset.disabled = !isTyping && !this.shaders[this.shown]?.is_edited;
  }

  private onClick(event: MouseEvent, position: number | null) {
    const isPlainClick =
      this.view.state.selection.main.empty && !(event.target as Element).closest(".cm-foldPlaceholder");
    if (position === null || !isPlainClick || this.text !== this.ran) return false;
    this.act("line", [this.shown, this.view.state.doc.lineAt(position).number]);
    return false;
  }

  private stateFor(doc: string) {
    const run = ["Mod-Enter", "Shift-Enter"].map((key) => ({ key, run: () => this.run() }));
    const extensions = [
      WGSL,
      syntaxHighlighting(COLOURS),
      lineNumbers({ domEventHandlers: { click: (_, line, event) => this.onClick(event as MouseEvent, line.from) } }),
      marking,
      history(),
      bracketMatching(),
      indentOnInput(),
      indentUnit.of("    "),
      highlightSelectionMatches(),
      keymap.of([...run, ...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "WGSL" }),
      EditorView.domEventHandlers({ click: (event, view) => this.onClick(event, view.posAtCoords(event)) }),
      EditorView.updateListener.of(({ docChanged }) => {
        if (!docChanged) return;
        this.showStatus();
        this.onTyping();
      }),
    ];
    return EditorState.create({ doc, extensions });
  }
}
