// A text box that searches a long list, by name and by description.

import { box, dataOf, element } from "./dom";
import type { Option } from "./fields";

export class Picker {
  readonly list = element("div", { className: "wl-choices", role: "listbox", hidden: true });
  options: Option[] = [];
  private rows: HTMLElement[] = [];
  private active = 0;
  private chosen = "";

  constructor(
    private readonly input: HTMLInputElement,
    private readonly choose: (value: string) => void,
  ) {
    Object.assign(input, { role: "combobox", ariaExpanded: "false", autocomplete: "off" });
    input.addEventListener("focus", () => this.remember());
    input.addEventListener("click", () => this.isOpen || this.browse());
    input.addEventListener("input", () => this.show(input.value));
    input.addEventListener("blur", () => this.isOpen && this.close(this.chosen));
    input.addEventListener("keydown", (event) => this.onKey(event));
    this.list.addEventListener("mousedown", (event) => event.preventDefault()); // or the box would lose the focus
    this.list.addEventListener("click", (event) => {
      const { value } = dataOf(event, "[data-value]");
      if (value) this.close(value);
    });
  }

  get isOpen() {
    return !this.list.hidden;
  }

  private remember() {
    this.chosen = this.input.value;
    this.input.select();
  }

  private browse() {
    this.remember();
    this.show("");
  }

  private onKey(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && this.isOpen) this.activate(this.active + step);
    else if (step) this.browse();
    else if (event.key === "Escape" && this.isOpen) this.close(this.chosen);
    else if (event.key === "Enter" && this.isOpen) this.close(this.rows[this.active]?.dataset.value ?? this.chosen);
    else return;
    event.preventDefault();
  }

  private close(value: string) {
    this.list.hidden = true;
    this.list.replaceChildren();
    this.input.ariaExpanded = "false";
    this.choose(value);
    this.remember();
  }

  private show(text: string) {
    const query = text.trim().toLowerCase();
    const words = query.split(/\s+/);
    const rank = ({ value, hint }: Option) => {
      const whole = value.toLowerCase();
      const name = whole.replace(/.*\./, ""); // without its domain
      const isDescribed = words.every((word) => `${name} ${hint.toLowerCase()}`.includes(word));
      return [
        name === query,
        name.startsWith(query),
        name.includes(query),
        whole.startsWith(query),
        isDescribed,
      ].indexOf(true);
    };
    const found = this.options.filter((each) => rank(each) >= 0).sort((a, b) => rank(a) - rank(b));
    this.rows = found.map(rowOf);
    const headed = found.flatMap(({ group }, at) => [
      ...(group === found[at - 1]?.group ? [] : [box("wl-group", group)]),
      this.rows[at],
    ]);
    this.list.replaceChildren(...(found.length ? headed : [box("wl-group", "Nothing matches")]));
    this.list.hidden = false;
    this.input.ariaExpanded = "true";
    this.activate(query ? 0 : this.rows.findIndex((row) => row.dataset.value === this.chosen));
  }

  private activate(position: number) {
    this.active = Math.max(0, Math.min(position, this.rows.length - 1));
    for (const [at, row] of this.rows.entries()) row.ariaSelected = String(at === this.active);
    const row = this.rows[this.active];
    if (row) this.list.scrollTop = row.offsetTop - this.list.clientHeight / 2;
  }
}

function rowOf({ value, hint }: Option) {
  const row = element("div", { role: "option" }, element("b", {}, value), element("span", {}, hint));
  row.dataset.value = value;
  return row;
}
