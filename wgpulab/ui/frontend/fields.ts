// The controls that controls.py describes.

import { arrange, box, button, element } from "./dom";
import { Picker } from "./picker";

export interface Option {
  value: string;
  label: string;
  hint: string;
  group: string;
}

export interface Control {
  name: string;
  value: string;
  kind: "text" | "lines" | "list" | "search";
  hint: string;
  options: Option[] | null;
  presets: [string, string][];
  placeholder: string;
  disabled: boolean;
}

type Send = (name: string, value: string) => void;

const TYPING_PAUSE_MS = 600;

class Field {
  readonly node: HTMLElement;
  readonly input: HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
  private readonly presets = box("wl-presets");
  private readonly picker?: Picker;
  private typing?: number;
  private known = "";
  private offered = "";

  constructor(
    readonly name: string,
    readonly kind: Control["kind"],
    private readonly send: Send,
  ) {
    const label = name.replace(/^:/, "");
    this.input = element(kind === "list" ? "select" : kind === "lines" ? "textarea" : "input", {
      ariaLabel: label,
      spellcheck: false,
    });
    this.node = box("wl-field", element("label", {}, element("span", {}, label), this.input), this.presets);
    this.node.dataset.name = name;
    if (kind === "search") {
      this.picker = new Picker(this.input as HTMLInputElement, (value) => this.choose(value));
      this.node.append(this.picker.list);
      return;
    }
    this.input.addEventListener("change", () => this.commit());
    this.input.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = window.setTimeout(() => this.commit(), TYPING_PAUSE_MS);
    });
  }

  choose(value: string) {
    this.input.value = value;
    this.commit();
  }

  commit() {
    clearTimeout(this.typing);
    this.typing = undefined;
    if (this.input.value === this.known || this.picker?.isOpen) return;
    this.known = this.input.value;
    this.send(this.name, this.known);
  }

  update(control: Control) {
    const offered = JSON.stringify([control.options, control.presets]);
    if (offered !== this.offered) {
      this.offered = offered;
      this.offer(control);
    }
    // Text that is still being typed is newer than what Python knows.
    if (this.typing === undefined && !this.picker?.isOpen) {
      this.known = control.value;
      if (this.input.value !== control.value) this.input.value = control.value;
    }
    this.input.title = control.options?.find((option) => option.value === control.value)?.hint || control.hint;
    if (this.picker) this.input.style.minWidth = `min(${Math.max(control.value.length + 4, 14)}ch, 100cqw - 8px)`;
    this.input.setAttribute("placeholder", control.placeholder);
    for (const node of [this.input, ...this.presets.children]) node.toggleAttribute("disabled", control.disabled);
  }

  private offer({ options, presets }: Control) {
    this.presets.replaceChildren(
      ...presets.map(([label, value]) => button(label, () => this.choose(value), { title: value })),
    );
    if (this.picker) this.picker.options = options ?? [];
    else if (options)
      this.input.replaceChildren(
        ...options.map(({ value, label, hint }) => element("option", { value, title: hint }, label || value)),
      );
  }
}

export class Fields {
  private readonly byName = new Map<string, Field>();

  constructor(private readonly send: Send) {}

  get(name: string) {
    return this.byName.get(name);
  }

  flush() {
    for (const field of this.byName.values()) field.commit();
  }

  /** `invalid` names the one that an error is about. */
  draw(row: HTMLElement, controls: Control[], invalid?: string) {
    const fields = controls.map((control) => {
      // One op's `axis` may be a text box, and another's a list.
      const known = this.byName.get(control.name);
      const field = known?.kind === control.kind ? known : new Field(control.name, control.kind, this.send);
      this.byName.set(control.name, field);
      field.update(control);
      field.input.ariaInvalid = String(control.name === invalid);
      return field.node;
    });
    arrange(row, fields);
  }
}
