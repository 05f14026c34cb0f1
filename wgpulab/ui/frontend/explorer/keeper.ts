// Keeps the user's work in the browser's storage, where it outlasts the kernel, and offers it to the cell's next run.

import { box, button, element } from "../dom";
import type { Keeping } from "./panel";
import type { Act } from "./viewer";

/** A title, and what the user has typed. */
export type Text = [string, string];

interface Entry {
  run: string;
  time: number;
  work: object;
  drafts: [number, string][];
  texts: Text[];
}

const CHANGED = "wgpulab:work-changed";

export function download(name: string, text: string) {
  const link = element("a", { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  URL.revokeObjectURL(link.href);
}

export class Keeper {
  readonly node = box("wl-offers");
  private keeping?: Keeping;
  private stored = "";
  private restoring?: { key: string; restorations: number };

  constructor(
    private readonly name: string,
    private readonly act: Act,
    closing: AbortSignal,
  ) {
    document.addEventListener(CHANGED, () => this.offer(), { signal: closing });
  }

  private get prefix() {
    return `wgpulab:${this.keeping?.cell || location.pathname}:`;
  }

  update(keeping: Keeping | null, drafts: [number, string][]) {
    if (!keeping) return;
    const isNew = this.keeping?.cell !== keeping.cell;
    this.keeping = keeping;
    this.store(drafts);
    // The old entry goes only now that its work is stored under this widget's name.
    if (this.restoring && keeping.restorations > this.restoring.restorations) this.discard(this.restoring.key);
    else if (isNew) this.offer();
  }

  store(drafts: [number, string][]) {
    if (!this.keeping) return;
    const { run, work } = this.keeping;
    const texts = [...this.keeping.texts, ...drafts.map(([, text]): Text => ["Your edit, not run yet", text])];
    const stored = texts.length ? JSON.stringify([work, drafts]) : "";
    if (stored === this.stored) return;
    this.stored = stored;
    const [key, entry]: [string, Entry] = [this.prefix + this.name, { run, time: Date.now(), work, drafts, texts }];
    try {
      if (stored) localStorage.setItem(key, JSON.stringify(entry));
      else localStorage.removeItem(key);
    } catch (error) {
      this.node.replaceChildren(
        box("wl-outdated", `This browser cannot keep your work, so keep it yourself. ${error}`),
      );
    }
  }

  private discard(key: string) {
    this.restoring = undefined;
    localStorage.removeItem(key);
    document.dispatchEvent(new Event(CHANGED));
  }

  private offer() {
    const entries = Object.entries(localStorage)
      .filter(([key]) => key.startsWith(this.prefix) && key !== this.prefix + this.name)
      .map(([key, text]): [string, Entry] => [key, JSON.parse(text)])
      .filter(([, entry]) => entry.run !== this.keeping?.run)
      .sort(([, a], [, b]) => b.time - a.time);
    this.node.replaceChildren(...entries.map(([key, entry]) => this.rowFor(key, entry)));
  }

  private rowFor(key: string, { time, work, drafts, texts }: Entry) {
    const when = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const titles = [...new Set(texts.map(([title]) => title))].join(". ");
    const restore = () => {
      // What is here now would be overwritten, so it goes on offer in its turn.
      const own = localStorage.getItem(this.prefix + this.name);
      if (own) localStorage.setItem(this.prefix + Date.now(), JSON.stringify({ ...JSON.parse(own), run: "replaced" }));
      this.restoring = { key, restorations: this.keeping?.restorations ?? 0 };
      this.act("restore", { work, drafts });
    };
    const save = () => download("explorer.txt", texts.map(([title, text]) => `// ${title}\n${text}`).join("\n\n"));
    return box(
      "wl-outdated wl-toolbar",
      element("span", {}, element("b", {}, "Kept from before"), ` (${when}): ${titles}.`),
      button("Restore", restore, { className: "wl-primary" }),
      button("Download", save),
      button("Discard", () => this.discard(key)),
    );
  }
}
