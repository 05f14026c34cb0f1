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
import { download } from "../explorer/keeper";
import type { Panel, Shader } from "../explorer/panel";
import type { Act } from "../explorer/viewer";
import { heat, showHeat } from "./heat";
import { parser } from "./language";
import { dim, foldGenerated, marking, reveal, showMarks } from "./marks";
import { showValues, values } from "./values";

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

/** One of the editor's texts. `ran` is what Python has of it, or has been sent to run. */
interface Sheet {
  shader: Shader;
  state: EditorState;
  ran: string;
}

const withLineFeeds = (text: string) => text.replace(/\r\n?/g, "\n");

export class Editor {
  private readonly view = new EditorView();
  private readonly picker = element("select", { ariaLabel: "pass", onchange: () => this.pick() });
  private readonly runButton = button("Run", () => this.run(), {
    className: "wl-primary wl-live",
    title: "Ctrl+Enter or Shift+Enter",
  });
  private readonly reset = button("Reset", () => this.drop(), {
    className: "wl-live",
    title: "Back to the original shader. Undo brings your edit back.",
  });
  private readonly debug = button("Debug", () => this.act(this.panel?.debugger ? "close_debugger" : "debug"), {
    className: "wl-live",
    title: "Step through a thread. A click on a line's number goes to that line.",
  });
  private readonly cost = button("Cost", () => this.act("heat"), {
    className: "wl-live",
    title: "Show each line's share of the cost, as the simulator counts it",
  });
  private readonly asCell = button("Keep as cell", () => this.keepAsCells());
  private readonly asFile = button("as file", () => this.keepAsFiles(), { ariaLabel: "Keep as file" });
  private readonly keep = box("wl-joined", this.asCell, this.asFile);
  private readonly status = element("span", { className: "wl-hint", role: "status" });
  readonly messages = box("wl-messages");
  readonly toolbar = box(
    "wl-toolbar",
    this.runButton,
    this.reset,
    this.debug,
    this.cost,
    this.picker,
    this.status,
    this.keep,
  );
  readonly node = box("wl-editor", this.toolbar, this.view.dom, this.messages);
  private sheets: Sheet[] = [];
  private shown = 0;
  private panel?: Panel;
  private marked = "";

  constructor(
    private readonly act: Act,
    private readonly onTyping: () => void,
  ) {
    new ResizeObserver(() => {
      const place = this.panel?.debugger;
      if (place?.position === this.shown && !this.view.hasFocus) reveal(this.view, place.line);
    }).observe(this.view.dom);
  }

  private textOf(position: number) {
    return (position === this.shown ? this.view.state : this.sheets[position].state).doc.toString();
  }

  /** The texts that have not run, each with its position. */
  get drafts() {
    const all = this.sheets.map((_, at): [number, string] => [at, this.textOf(at)]);
    return all.filter(([at, text]) => text !== this.sheets[at].ran);
  }

  get isEdited() {
    return this.edited.length > 0;
  }

  private get edited() {
    const all = this.sheets.map(({ shader }, at) => ({ shader, text: this.textOf(at) }));
    return all.filter(({ shader, text }) => text !== withLineFeeds(shader.original ?? shader.text));
  }

  /** Called before any change of case too, so that text that has not run is never drawn over. */
  runIfChanged() {
    if (this.drafts.length) this.run();
  }

  /** Says whether Python's drafts were put in, as they are in a new view and when work is restored. */
  update(panel: Panel) {
    const before = this.panel;
    this.panel = panel;
    if (!panel.shaders.length) return false;
    const isRestored = before?.keeping?.restorations !== panel.keeping?.restorations;
    this.receive(panel.shaders);
    for (const { position, text } of isRestored ? panel.drafts : []) {
      this.show(position);
      this.replace(text);
    }
    const place = this.drafts.length ? null : panel.debugger;
    const moved = (key: "position" | "line" | "step") => place?.[key] !== before?.debugger?.[key];
    const hasMoved = place && (moved("position") || moved("line") || moved("step"));
    if (hasMoved) this.show(place.position);
    this.decorate();
    if (hasMoved) reveal(this.view, place.line);
    const line = panel.error?.line;
    if (line && panel.error?.message !== before?.error?.message && !this.drafts.length) reveal(this.view, line);
    return isRestored;
  }

  private receive(shaders: Shader[]) {
    const isSame = (at: number) => shaders[at]?.name === this.sheets[at]?.shader.name;
    const typed = this.drafts.map(([at]) => at);
    if (!typed.every(isSame)) return; // They were typed while another op loaded, and stay until they are run or reset.
    const keepsView = isSame(this.shown);
    if (keepsView) this.sheets[this.shown].state = this.view.state;
    this.sheets = shaders.map((shader, at) => {
      const [ran, old] = [withLineFeeds(shader.text), this.sheets[at]];
      const keepsState = isSame(at) && (at === this.shown || typed.includes(at) || old.state.doc.toString() === ran);
      return { shader, ran, state: keepsState ? old.state : this.stateFor(ran) };
    });
    if (!keepsView) this.mount(Math.min(this.shown, shaders.length - 1));
    else if (!typed.includes(this.shown)) this.replace(this.sheets[this.shown].ran);
    const labels = shaders.map(
      ({ name, original }, at) =>
        `${shaders.length > 1 ? `${at + 1}: ` : ""}${name}${original === null ? "" : " (edited)"}`,
    );
    if (labels.join("") !== this.picker.textContent)
      this.picker.replaceChildren(...labels.map((label) => element("option", {}, label)));
  }

  private decorate() {
    const { shader, ran } = this.sheets[this.shown];
    const [text, place] = [this.textOf(this.shown), this.panel?.debugger];
    const marks = text === ran ? shader.marks : this.panel?.drafts.find((each) => each.text === text)?.marks;
    const marked = JSON.stringify([this.shown, text, marks, shader.unreached, shader.heat]);
    if (marked !== this.marked && marks) showMarks(this.view, marks);
    if (marked !== this.marked) dim(this.view, text === ran ? shader.unreached : []);
    if (marked !== this.marked && text === ran) showHeat(this.view, shader.heat);
    this.marked = marked;
    showValues(this.view, text === ran && place?.position === this.shown ? place : null);
    this.picker.selectedIndex = this.shown;
    this.cost.ariaPressed = String(this.panel?.shows_heat);
    this.debug.ariaPressed = String(Boolean(place));
    this.showStatus();
  }

  /** The history stays, so that a reset can be undone. */
  private replace(text: string) {
    if (text === this.textOf(this.shown)) return;
    const changes = { from: 0, to: this.view.state.doc.length, insert: text };
    this.view.dispatch({ changes, annotations: isolateHistory.of("full") });
    foldGenerated(this.view);
    this.marked = "";
  }

  private show(position: number) {
    if (position === this.shown) return;
    this.sheets[this.shown].state = this.view.state;
    this.mount(position);
  }

  private mount(position: number) {
    [this.shown, this.marked] = [position, ""];
    this.view.setState(this.sheets[position].state);
    foldGenerated(this.view);
  }

  private run(isReset = false) {
    const texts = [...this.drafts.filter(([at]) => at !== this.shown), [this.shown, this.textOf(this.shown)] as const];
    const sent = texts.map(([at, text]) => [at, isReset && at === this.shown ? null : text]);
    if (this.act("edit", sent)) for (const [at, text] of texts) this.sheets[at].ran = text;
    this.showStatus();
    return true;
  }

  private drop() {
    const { original, text } = this.sheets[this.shown].shader;
    this.replace(withLineFeeds(original ?? text));
    this.run(true);
    this.view.focus();
  }

  private pick() {
    this.show(this.picker.selectedIndex);
    this.decorate();
  }

  private showStatus() {
    const isTyping = this.drafts.length > 0;
    const note = this.panel?.is_debugger_due
      ? "Simulating…"
      : this.panel?.starts_from_plain && "Edits start from plain";
    this.status.textContent = isTyping ? "Not run yet: Ctrl+Enter" : note || "";
    this.node.classList.toggle("wl-unrun", isTyping);
    this.reset.disabled = !this.edited.some(({ shader }) => shader === this.sheets[this.shown].shader);
    this.keep.hidden = !this.isEdited;
    this.asCell.disabled = !this.panel?.keeping?.launch;
    this.asCell.title = this.asCell.disabled
      ? "A cell cannot hold this kernel's launch"
      : "A %%wgsl cell, with its launch";
  }

  private keepAsCells() {
    // %%wgsl puts the kernel's name on a first line of its own, which the new cell would only repeat.
    const cells = this.edited.map(
      ({ shader, text }) => `%%wgsl ${shader.variable}\n${text.replace(`// ${shader.name}\n`, "").trimEnd()}`,
    );
    const entries = this.edited.map(({ shader }) => `${JSON.stringify(shader.name)}: ${shader.variable}`);
    const launch = this.panel?.keeping?.launch.replace(/\{EDITS\}\)$/, () => `{${entries.join(", ")}})`);
    const detail = { from: this.node, sources: [...cells, launch] };
    const isIgnored = document.dispatchEvent(new CustomEvent("wgpulab:keep-cells", { detail, cancelable: true }));
    this.status.textContent = isIgnored ? "There is no notebook here. Keep it as a file." : "Kept in new cells below.";
  }

  private keepAsFiles() {
    for (const { shader, text } of this.edited) download(`${shader.variable}.wgsl`, text);
  }

  private goTo(position: number) {
    this.runIfChanged();
    return this.act("line", [this.shown, this.view.state.doc.lineAt(position).number]);
  }

  private stateFor(doc: string) {
    const run = ["Mod-Enter", "Shift-Enter"].map((key) => ({ key, run: () => this.run() }));
    const extensions = [
      WGSL,
      syntaxHighlighting(COLOURS),
      lineNumbers({ domEventHandlers: { click: (_, line) => this.goTo(line.from) } }),
      heat,
      marking,
      values,
      history(),
      bracketMatching(),
      indentOnInput(),
      indentUnit.of("    "),
      highlightSelectionMatches(),
      keymap.of([...run, ...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "WGSL" }),
      EditorView.updateListener.of(({ docChanged }) => {
        if (!docChanged) return;
        this.showStatus();
        this.onTyping();
      }),
    ];
    return EditorState.create({ doc, extensions });
  }
}
