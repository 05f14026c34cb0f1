// Puts the form, the result, the editor and the debugger together.

import { box, button, dataOf, element } from "./dom";
import { Editor } from "./editor/editor";
import { Form } from "./explorer/form";
import { Keeper } from "./explorer/keeper";
import type { Panel } from "./explorer/panel";
import { Stepper } from "./explorer/stepper";
import { type Act, Viewer } from "./explorer/viewer";
import { widget } from "./session";

const ENDINGS = {
  "bug report (.md)": ".md",
  "test (.py)": ".py",
  "web page (.html)": ".html",
  "fixture (.json)": ".json",
  "ONNX test data": "",
};
// These need the result of the text on screen, so an edit that has not run goes first.
const AFTER_EDITS = ["shrink", "save", "heat", "restore", "debug", "fault", "nan", "access", "quote"];
const TO_THE_DEBUGGER = ["debug", "fault", "nan", "access", "quote", "line"];

export default widget<Panel>((session) => {
  const { root } = session;
  let isLedToDebugger = false;
  const act: Act = (name, value) => {
    if (AFTER_EDITS.includes(name)) editor.runIfChanged();
    isLedToDebugger ||= TO_THE_DEBUGGER.includes(name);
    // An open debugger takes the focus at once, so that a key pressed before Python answers is not lost.
    if (TO_THE_DEBUGGER.includes(name)) stepper.node.focus({ preventScroll: true });
    return session.send(name, value);
  };
  const editor = new Editor(act, () => {
    keeper.store(editor.drafts);
    session.keepSoon();
  });
  const stepper = new Stepper(act);
  const viewer = new Viewer(act);
  const keeper = new Keeper(session.name, act, session.closing);
  const form = new Form((name, value) => {
    editor.runIfChanged();
    session.send(name, value, false);
  });
  let drafted = "[]";
  session.flush = (isSaving) => {
    if (isSaving) form.fields.flush();
    const drafts = JSON.stringify(editor.drafts);
    if (drafts !== drafted && session.post("drafts", editor.drafts)) drafted = drafts;
  };
  editor.node.addEventListener("click", (event) => {
    const { source } = dataOf(event, "[data-source]");
    if (source) stepper.move(["source", ...JSON.parse(source)]);
  });

  const message = element("div", { className: "wl-error", role: "alert" });
  const remark = element("div", { className: "wl-remark", role: "status" });
  const shrink = button("Shrink", () => act("shrink"), { title: "Cut the input down while the same failure stays" });
  const format = element(
    "select",
    { ariaLabel: "format" },
    ...Object.entries(ENDINGS).map(([label, value]) => element("option", { value }, label)),
  );
  const save = button("Save as", () => act("save", format.value));
  const handOn = box("wl-toolbar", shrink, save, format);
  const toggle = button("Shader", () => onToggle(), { className: "wl-toggle", title: "Read and edit the WGSL" });
  const expand = button("Expand", () => session.fillWindow(!session.fillsWindow), { className: "wl-expand" });
  root.addEventListener("toggle", () => {
    expand.textContent = session.fillsWindow ? "Back to the cell" : "Expand";
    expand.title = session.fillsWindow ? "Key: Esc" : "Open the Explorer over the whole window";
  });
  const title = element("span");
  const close = button("Close", () => act("close"));
  const heading = box("wl-heading", title, close);
  const stale = box("wl-outdated", "Out of date. This is the last result that ran; fix the error to run again.");
  const { head, tools, body, inputs, card, foot } = viewer.parts;
  editor.node.append(stepper.node);
  const bench = box("wl-bench", box("wl-side", head, tools, body, inputs, card, stepper.memory), editor.node);
  const actions = box("wl-actions", form.sides, box("wl-views", toggle, expand));
  root.append(heading, keeper.node, box("wl-top", form.node, actions), stale, bench, foot, handOn);

  // An answer goes below the control that asked for it.
  let asker: Element = handOn;
  for (const each of [head, tools, card, handOn, keeper.node, editor.toolbar])
    for (const type of ["click", "keydown"]) each.addEventListener(type, () => (asker = each), true);
  for (const each of [body, inputs, foot]) each.addEventListener("click", () => (asker = card), true);

  let wantsEditor = session.panel.opens_editor;
  function showEditor(isWanted: boolean) {
    wantsEditor = isWanted;
    toggle.hidden = !session.panel.shaders.length;
    editor.node.hidden = !isWanted || toggle.hidden;
    toggle.ariaPressed = String(isWanted);
    bench.classList.toggle("wl-split", !editor.node.hidden);
  }
  function onToggle() {
    showEditor(editor.node.hidden);
    session.send(wantsEditor ? "open_editor" : "close_debugger");
  }

  function drawAnswer({ error, is_stale, remark: text }: Panel) {
    const isEditors = error?.control === "editor" && !editor.node.hidden;
    message.textContent = error?.message ?? "";
    remark.textContent = text;
    if (!error) message.remove();
    else if (is_stale) (isEditors ? editor.messages : form.node).append(message);
    else asker.after(message);
    if (text) asker.after(remark);
    else remark.remove();
  }

  let wasDebugging = false;
  let isDrawn = false;
  function drawPanel() {
    const { panel } = session;
    const isDebugging = Boolean(panel.debugger) || panel.is_debugger_due;
    root.classList.toggle("wl-stale", panel.is_stale);
    stale.hidden = !panel.is_stale || !session.html;
    heading.hidden = !panel.heading;
    title.textContent = panel.heading;
    form.update(panel);
    const hasRestored = editor.update(panel);
    showEditor(wantsEditor || isDebugging || (hasRestored && editor.isEdited));
    keeper.update(panel.keeping, editor.drafts);
    // While it is due, the debugger keeps its room, so that the page does not jump.
    if (!panel.is_debugger_due) stepper.update(panel.debugger);
    bench.classList.toggle("wl-due", panel.is_debugger_due);
    if (panel.debugger && isDrawn && (isLedToDebugger || !wasDebugging))
      editor.node.scrollIntoView({ block: "nearest" });
    if (panel.debugger && isLedToDebugger) stepper.node.focus({ preventScroll: true });
    wasDebugging = Boolean(panel.debugger) || (wasDebugging && isDebugging);
    [isLedToDebugger, isDrawn] = [false, true];
    handOn.hidden = !panel.rows.length;
    shrink.disabled = !panel.can_shrink;
    save.disabled = panel.is_stale;
    drawAnswer(panel);
  }

  session.watch(drawPanel, () => viewer.draw(session.html));
  session.keepSoon();
});
