// The shaders that ran, to read and to edit.

class Editor {
  constructor(act) {
    this.act = act;
    this.shaders = [];
    this.picker = element("select", { ariaLabel: "pass", onchange: () => this.send() || this.showPicked() });
    this.text = element("textarea", { ariaLabel: "WGSL", spellcheck: false, wrap: "off" });
    this.text.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.send();
    });
    this.reset = button("Reset", () => {
      if (!confirm("Drop your changes to this shader?")) return;
      this.known = this.text.value;
      act("edit", [this.shown, null]);
    });
    this.text.addEventListener("input", () => (this.reset.disabled = false));
    this.label = element("span");
    this.toolbar = element("div", { className: "wl-toolbar" }, this.picker, button("Run edit", () => this.send(), { title: "Ctrl+Enter" }), this.reset);
    this.node = element("details", { className: "wl-editor" }, element("summary", {}, "The WGSL that ran ", this.label), this.toolbar, this.text);
  }

  // Called before any other change too, so that text not yet run is never drawn over.
  send() {
    if (this.known === undefined || this.text.value === this.known) return false;
    this.act("edit", [this.shown, (this.known = this.text.value)]);
    return true;
  }

  update(shaders) {
    if (JSON.stringify(shaders) === JSON.stringify(this.shaders) && this.text.value === shaders[this.shown]?.text) return;
    this.shaders = shaders;
    this.node.hidden = !shaders.length;
    const picked = Math.min(Math.max(this.picker.selectedIndex, 0), shaders.length - 1);
    this.picker.replaceChildren(...shaders.map(({ name, is_edited }, at) => element("option", {}, `${at + 1}: ${name}${is_edited ? " (edited)" : ""}`)));
    this.picker.selectedIndex = picked;
    const passes = shaders.length > 1 ? `${shaders.length} passes` : shaders[0]?.name;
    this.label.textContent = shaders.some((each) => each.is_edited) ? `${passes}, edited` : `${passes}, editable`;
    if (shaders.length && (this.known === undefined || this.text.value === this.known)) this.showPicked();
  }

  showPicked() {
    this.shown = this.picker.selectedIndex;
    const { text, is_edited } = this.shaders[this.shown];
    if (this.text.value !== text) this.text.value = text;
    this.known = this.text.value;
    this.reset.disabled = !is_edited;
  }

  showError(message, line) {
    this.node.open = true;
    this.toolbar.after(message);
    if (!line) return;
    const lines = this.text.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    this.text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    this.text.scrollTop = (line - 5) * parseFloat(getComputedStyle(this.text).lineHeight);
  }
}
