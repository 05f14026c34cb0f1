// Draws the controls that Python describes, and sends each change back. Python holds all the state.

const TYPING_PAUSE_MS = 600;
const GLYPHS = { exact: "✓", close: "≈", permitted: "!", wrong: "✗" };

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

class Field {
  constructor(control, send) {
    this.name = control.name;
    this.send = send;
    this.input = control.options ? element("select") : element("input", { type: "text", spellcheck: false });
    this.input.setAttribute("aria-label", control.name);
    this.input.addEventListener("change", () => this.commit());
    // JupyterLab cancels Enter's default action, which would have been the change event.
    this.input.addEventListener("keydown", (event) => event.key === "Enter" && this.commit());
    this.input.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.commit(), TYPING_PAUSE_MS);
    });
    this.presets = control.presets.map(([label, value]) =>
      element("button", { type: "button", textContent: label, title: value, onclick: () => this.choose(value) }),
    );
    this.node = element("div", { className: "wl-field" }, element("label", {}, element("span", {}, control.name), this.input));
    this.node.dataset.name = control.name;
    if (this.presets.length) this.node.append(element("div", { className: "wl-presets" }, ...this.presets));
  }

  choose(value) {
    this.input.value = value;
    this.commit();
  }

  commit() {
    clearTimeout(this.typing);
    this.typing = undefined;
    if (this.input.value !== this.known) this.send(this.name, (this.known = this.input.value));
  }

  update(control) {
    const options = JSON.stringify(control.options);
    if (control.options && options !== this.options) {
      this.options = options;
      this.input.replaceChildren(
        ...control.options.map(({ value, label, hint }) => element("option", { value, textContent: label || value, title: hint })),
      );
    }
    // Text that is still being typed is newer than what Python knows.
    if (this.typing === undefined) this.input.value = this.known = control.value;
    this.input.title = control.options?.find((option) => option.value === control.value)?.hint || control.hint;
    this.input.placeholder = control.placeholder;
    for (const node of [this.input, ...this.presets]) node.disabled = control.disabled;
  }
}

// Moves only the nodes that are out of place, since moving one takes the focus from it.
function arrange(parent, nodes) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  nodes.forEach((node, at) => parent.children[at] === node || parent.insertBefore(node, parent.children[at] ?? null));
}

function render({ model, el }) {
  const rows = [element("div", { className: "wl-row" }), element("div", { className: "wl-row" })];
  const error = element("div", { className: "wl-error", role: "alert" });
  const sides = element("div", { className: "wl-switch", role: "group", ariaLabel: "default against naive" });
  const hint = element("div", { className: "wl-hint" });
  const result = element("div", { className: "wl-result" });
  const root = element("div", { className: "wl-explorer" }, ...rows, element("div", { className: "wl-foot" }, hint, sides), result);
  root.dataset.lmSuppressShortcuts = "true"; // or typing in a list would run the notebook's commands
  el.append(root);

  const fields = new Map();
  const buttons = new Map();
  let sent = 0;

  function send(name, value) {
    sent = Math.max(sent, model.get("_panel").handled) + 1;
    root.ariaBusy = "true";
    model.send({ name, value });
  }

  function fieldFor(control) {
    if (!fields.has(control.name)) fields.set(control.name, new Field(control, send));
    const field = fields.get(control.name);
    field.update(control);
    return field;
  }

  function buttonFor({ variant, verdict, hint }, isStale) {
    const onclick = () => fields.get("variant").choose(variant);
    if (!buttons.has(variant)) buttons.set(variant, element("button", { type: "button", onclick }));
    const button = buttons.get(variant);
    const badge = verdict && !isStale ? [element("b", { className: `wl-${verdict}` }, `${GLYPHS[verdict]} ${verdict}`)] : [];
    button.replaceChildren(variant, ...badge);
    button.title = isStale ? "" : hint;
    button.dataset.variant = variant;
    button.ariaPressed = String(fields.get("variant").input.value === variant);
    return button;
  }

  function drawPanel() {
    const panel = model.get("_panel");
    // An answer to an earlier change would undo the later ones on screen.
    if (panel.handled < sent) return;
    root.ariaBusy = "false";
    root.classList.toggle("wl-stale", Boolean(panel.error));
    panel.rows.forEach((controls, at) => arrange(rows[at], controls.map((control) => fieldFor(control).node)));
    arrange(sides, panel.switch.map((side) => buttonFor(side, panel.error)));

    for (const field of fields.values()) field.input.ariaInvalid = String(field.name === panel.error?.control);
    error.remove();
    if (panel.error) {
      const { node } = fields.get(panel.error.control);
      error.textContent = panel.error.message;
      error.style.marginLeft = `${Math.min(node.offsetLeft - rows[0].offsetLeft, root.offsetWidth / 2)}px`;
      node.parentElement.after(error);
    }
    hint.textContent = panel.error ? "Below is the last result that ran." : fields.get("pattern").input.title;
  }

  function drawResult() {
    const open = [...result.querySelectorAll("details[data-keep][open]")].map((details) => details.dataset.keep);
    result.innerHTML = model.get("_result"); // escaped by the template that made it
    for (const details of result.querySelectorAll("details[data-keep]")) details.open = open.includes(details.dataset.keep);
    result.querySelector(".wl-verdict").role = "status";
    const line = result.querySelector(".wl-repeat code");
    const copy = element("button", { type: "button", textContent: "Copy" });
    copy.onclick = () => navigator.clipboard.writeText(line.textContent).then(() => (copy.textContent = "Copied"));
    if (navigator.clipboard) line.after(" ", copy);
  }

  model.on("change:_panel", drawPanel);
  model.on("change:_result", drawResult);
  drawPanel();
  drawResult();
}

export default { render };
