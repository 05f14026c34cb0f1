// The controls that Python describes, and the switch between default and naive.

const TYPING_PAUSE_MS = 600;
const GLYPHS = { exact: "✓", close: "≈", permitted: "!", wrong: "✗" };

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
    this.presets = element("div", { className: "wl-presets" });
    this.node = element("div", { className: "wl-field" }, element("label", {}, element("span", {}, control.name.replace(/^:/, "")), this.input));
    this.node.dataset.name = control.name;
    this.node.append(this.presets);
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
    if (String(control.presets) !== this.offered) {
      this.offered = String(control.presets);
      this.presets.replaceChildren(...control.presets.map(([label, value]) => button(label, () => this.choose(value), { title: value })));
      this.presets.hidden = !control.presets.length;
    }
    // Text that is still being typed is newer than what Python knows.
    if (this.typing === undefined) this.input.value = this.known = control.value;
    this.input.title = control.options?.find((option) => option.value === control.value)?.hint || control.hint;
    this.input.placeholder = control.placeholder;
    for (const node of [this.input, ...this.presets.children]) node.disabled = control.disabled;
  }
}

class Form {
  constructor(send) {
    this.send = send;
    this.fields = new Map();
    this.buttons = new Map();
    this.rows = [0, 1, 2].map(() => element("div", { className: "wl-row" }));
    this.sides = element("div", { className: "wl-switch", role: "group", ariaLabel: "default against naive" });
    this.hint = element("div", { className: "wl-hint" });
    this.node = element("div", {}, this.rows[0], element("div", { className: "wl-rows" }, ...this.rows.slice(1)), element("div", { className: "wl-foot" }, this.hint, this.sides));
  }

  update({ rows, error, switch: sides }) {
    this.node.hidden = !rows.length;
    rows.forEach((controls, at) => arrange(this.rows[at], controls.map((control) => this.fieldFor(control).node)));
    const isStale = this.fields.has(error?.control) || error?.control === "editor";
    arrange(this.sides, sides.map((side) => this.buttonFor(side, isStale)));
    for (const field of this.fields.values()) field.input.ariaInvalid = String(field.name === error?.control);
    this.hint.textContent = isStale ? "Below is the last result that ran." : this.fields.get("pattern")?.input.title;
    return isStale;
  }

  showBeside(name, message) {
    const { node } = this.fields.get(name);
    message.style.marginLeft = `${Math.min(node.offsetLeft - this.node.offsetLeft, this.node.offsetWidth / 2)}px`;
    node.parentElement.after(message);
  }

  fieldFor(control) {
    // One op's `axis` may be a text box, and another's a list.
    const known = this.fields.get(control.name);
    if (!known || (known.input.tagName === "SELECT") !== Boolean(control.options)) this.fields.set(control.name, new Field(control, this.send));
    const field = this.fields.get(control.name);
    field.update(control);
    return field;
  }

  buttonFor({ variant, verdict, hint }, isStale) {
    const choice = this.fields.get("variant");
    if (!this.buttons.has(variant)) this.buttons.set(variant, button("", () => choice.choose(variant)));
    const side = this.buttons.get(variant);
    const badge = verdict && !isStale ? [element("b", { className: `wl-${verdict}` }, `${GLYPHS[verdict]} ${verdict}`)] : [];
    side.replaceChildren(variant, ...badge);
    side.title = isStale ? "" : hint;
    side.dataset.variant = variant;
    side.ariaPressed = String(choice.input.value === variant);
    return side;
  }
}
