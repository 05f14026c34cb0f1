// The controls above the result, and the switch between naive, plain and default.

import { arrange, box, button, element } from "../dom";
import { Fields } from "../fields";
import type { Panel, Side } from "./panel";

const GLYPHS: Record<string, string> = { exact: "✓", close: "≈", incomplete: "?", permitted: "!", wrong: "✗" };

export class Form {
  readonly fields: Fields;
  readonly sides = element("div", { className: "wl-switch", role: "group", ariaLabel: "kernels to compare" });
  private readonly first = box("wl-row");
  private readonly settings = box("wl-row");
  private readonly folded = box("wl-row");
  private readonly hint = box("wl-hint");
  private readonly more = element(
    "details",
    { className: "wl-more" },
    element("summary", {}, "More"),
    this.settings,
    this.folded,
  );
  private readonly buttons = new Map<string, HTMLButtonElement>();
  readonly node = box("wl-form", this.first, this.hint, this.more);

  constructor(send: (name: string, value: string) => void) {
    this.fields = new Fields(send);
  }

  update({ rows, error, is_stale, reading, switch: sides }: Panel) {
    this.node.hidden = !rows.length;
    if (!rows.length) return;
    for (const [at, row] of [this.first, this.settings, this.folded].entries())
      this.fields.draw(row, rows[at], error?.control);
    arrange(
      this.sides,
      sides.map((side) => this.buttonFor(side, is_stale)),
    );
    const about = ["op", "pattern"].flatMap((name) => {
      const input = this.fields.get(name)?.input;
      return input?.title
        ? [
            element(
              "span",
              {},
              element("b", {}, rows[0].find((x) => x.name === name)?.value ?? ""),
              `: ${input.title} `,
            ),
          ]
        : [];
    });
    this.hint.replaceChildren(...(reading ? [element("div", { className: "wl-reading" }, reading)] : []), ...about);
    const settings = rows[1].map(({ name, value }) => (value ? `${name} ${value}` : name));
    const others = rows[2].map(({ name }) => name).filter((name) => !name.startsWith(":"));
    this.more.firstElementChild?.replaceChildren("More ", element("span", {}, [...settings, ...others].join(" · ")));
    if (this.more.contains(this.fields.get(error?.control ?? "")?.node ?? null)) this.more.open = true;
  }

  private buttonFor({ variant, nature, hint, verdict, result, can_run }: Side, isStale: boolean) {
    const side = this.buttons.get(variant) ?? button("", () => this.fields.get("variant")?.choose(variant));
    this.buttons.set(variant, side);
    const badge = verdict
      ? element("b", { className: `wl-${verdict}` }, `${GLYPHS[verdict]} ${verdict}`)
      : element("b", { className: "wl-declined", hidden: can_run }, "cannot run");
    side.replaceChildren(
      element("span", {}, element("strong", {}, variant.replace(/^your /, "")), ...(isStale ? [] : [badge])),
      element("small", {}, nature),
      element("small", {}, isStale ? "" : result),
    );
    side.title = isStale ? "" : hint;
    side.dataset.variant = variant;
    side.ariaPressed = String(this.fields.get("variant")?.input.value === variant);
    return side;
  }
}
