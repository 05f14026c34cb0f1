// Puts the form, the result and the editor together. Python holds all the state.

// The result dims only after this long: dimming costs a repaint, and would flicker on a quick run.
const SLOW_MS = 400;
const ENDINGS = { "bug report (.md)": ".md", "test (.py)": ".py", "web page (.html)": ".html", "fixture (.json)": ".json", "ONNX test data": "" };

function render({ el, get, on, send: toPython }) {
  let sent = 0;
  let slow;
  function send(name, value, is_action = false) {
    if (name !== "edit") editor.send();
    sent = Math.max(sent, get("panel").handled) + 1;
    root.ariaBusy = "true";
    clearTimeout(slow);
    slow = setTimeout(() => root.classList.add("wl-slow"), SLOW_MS);
    toPython({ name, value, is_action });
  }
  const act = (name, value) => send(name, value, true);

  const form = new Form(send);
  const viewer = new Viewer(act);
  const editor = new Editor(act);
  const message = element("div", { className: "wl-error", role: "alert" });
  const remark = element("span", { className: "wl-remark", role: "status" });
  const shrink = button("Shrink", () => act("shrink"), { title: "Cut the input down while the same failure stays" });
  const format = element("select", { ariaLabel: "format" }, ...Object.entries(ENDINGS).map(([label, value]) => element("option", { value }, label)));
  const handOn = element("div", { className: "wl-toolbar" }, shrink, button("Save as", () => act("save", format.value)), format, remark);
  const root = element("div", { className: "wl-explorer" }, form.node, viewer.node, handOn, editor.node);
  root.dataset.lmSuppressShortcuts = "true"; // or typing here would run the notebook's commands
  el.append(root);

  function drawPanel() {
    const panel = get("panel");
    // An answer to an earlier change would undo the later ones on screen.
    if (panel.handled < sent) return;
    root.ariaBusy = "false";
    clearTimeout(slow);
    root.classList.remove("wl-slow");
    root.classList.toggle("wl-stale", form.update(panel));
    editor.update(panel.shaders);
    handOn.hidden = !panel.rows.length;
    shrink.disabled = !panel.can_shrink;
    remark.textContent = panel.remark;
    message.remove();
    if (!panel.error) return;
    const { control, line } = panel.error;
    message.textContent = panel.error.message;
    message.style.marginLeft = "";
    if (form.fields.has(control)) form.showBeside(control, message);
    else if (control === "editor") editor.showError(message, line);
    else viewer.node.after(message);
  }

  on("change:panel", drawPanel);
  on("change:html", () => viewer.draw(get("html")));
  drawPanel();
  viewer.draw(get("html"));
}

export default scripted(render);
