// Puts the form, the result and the editor together.

import { box, button, element } from "./dom";
import { Editor } from "./editor/editor";
import { Form } from "./explorer/form";
import type { Panel } from "./explorer/panel";
import { Viewer } from "./explorer/viewer";
import { widget } from "./session";

const ENDINGS = {
  "bug report (.md)": ".md",
  "test (.py)": ".py",
  "web page (.html)": ".html",
  "fixture (.json)": ".json",
  "ONNX test data": "",
};

export default widget<Panel>((session) => {
  const { root } = session;
  const editor = new Editor(
    (name, value) => session.send(name, value),
    (name, value) => session.post(name, value),
    () => session.keepSoon(),
  );
  const viewer = new Viewer((name, value) => session.send(name, value));
  const withEdit = (name: string, value?: unknown, isAction = true) => {
    editor.runIfChanged();
    session.send(name, value, isAction);
  };
  const form = new Form((name, value) => withEdit(name, value, false));
  session.flush = (isSaving) => {
    if (isSaving) form.fields.flush();
    editor.sendDraft();
  };

  const message = element("div", { className: "wl-error", role: "alert" });
  const remark = element("span", { className: "wl-remark", role: "status" });
  const shrink = button("Shrink", () => withEdit("shrink"), {
    title: "Cut the input down while the same failure stays",
  });
  const format = element(
    "select",
    { ariaLabel: "format" },
    ...Object.entries(ENDINGS).map(([label, value]) => element("option", { value }, label)),
  );
  const save = button("Save as", () => withEdit("save", format.value));
  const handOn = box("wl-toolbar", shrink, save, format, remark);
  const toggle = button("Shader", () => onToggle(), {
    className: "wl-toggle",
    title: "Read and edit the WGSL",
  });
  const stale = box("wl-outdated", "Out of date. This is the last result that ran; fix the error to run again.");
  const { head, body, threads, foot } = viewer.parts;
  editor.node.append(threads);
  const bench = box("wl-bench", editor.node, body);
  root.append(form.node, box("wl-actions", form.sides, toggle), stale, head, bench, foot, handOn);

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
    if (wantsEditor) session.send("open_editor");
  }
  // A link to a line of the shader needs the shader on show.
  root.addEventListener(
    "click",
    ({ target }) => (target as Element).closest("[data-action=hazard], [data-action=origin]") && showEditor(true),
  );

  function drawPanel() {
    const { panel } = session;
    const { error } = panel;
    root.classList.toggle("wl-stale", panel.is_stale);
    stale.hidden = !panel.is_stale;
    form.update(panel);
    showEditor(wantsEditor);
    editor.update(panel);
    handOn.hidden = !panel.rows.length;
    shrink.disabled = !panel.can_shrink;
    save.disabled = panel.is_stale;
    remark.textContent = panel.remark;
    const home =
      error?.control === "editor" && !editor.node.hidden ? editor.messages : panel.is_stale ? form.node : handOn;
    if (!error) message.remove();
    else if (message.parentElement !== home) home.append(message);
    message.textContent = error?.message ?? "";
  }

  session.watch(drawPanel, () => viewer.draw(session.html));
  session.keepSoon();
});
