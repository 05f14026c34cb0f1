type Tags = HTMLElementTagNameMap;

export function element<T extends keyof Tags>(
  tag: T,
  properties: Partial<Tags[T]> = {},
  ...children: (Node | string)[]
): Tags[T] {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const box = (className: string, ...children: (Node | string)[]) => element("div", { className }, ...children);

export function button(label: string, onclick: () => unknown, properties: Partial<HTMLButtonElement> = {}) {
  return element("button", { type: "button", textContent: label, onclick, ...properties });
}

/** Makes code of what stands between backticks. */
export const withCode = (text: string) => text.split("`").map((x, at) => (at % 2 ? element("code", {}, x) : x));

/** Moves only the nodes that are out of place, since moving one takes the focus from it. */
export function arrange(parent: Element, nodes: Element[]) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  for (const [at, node] of nodes.entries()) {
    if (parent.children[at] !== node) parent.insertBefore(node, parent.children[at] ?? null);
  }
}

/** The data attributes of the nearest element around an event's target that matches. */
export function dataOf(event: Event, selector: string): DOMStringMap {
  return (event.target as Element).closest<HTMLElement>(selector)?.dataset ?? {};
}

/** Puts in HTML that Python's templates have escaped, and keeps what was open, scrolled and focused. */
export function redraw(node: HTMLElement, html: string) {
  const kept = () => [...node.querySelectorAll<HTMLElement>("[data-keep]")];
  const before = new Map(kept().map((x) => [x.dataset.keep, { open: x.hasAttribute("open"), top: x.scrollTop }]));
  const active = document.activeElement as HTMLElement | null;
  const focused = active !== node && node.contains(active) ? JSON.stringify(active?.dataset) : undefined;
  node.innerHTML = html;
  for (const each of kept()) {
    const was = before.get(each.dataset.keep);
    if (was) each.toggleAttribute("open", was.open);
    if (was?.top) each.scrollTop = was.top;
  }
  if (focused === undefined) return;
  const controls = [...node.querySelectorAll<HTMLElement>(":is(button, input, select):enabled, summary")];
  const successor = controls.find((each) => JSON.stringify(each.dataset) === focused);
  (successor ?? node.closest<HTMLElement>("[tabindex]"))?.focus({ preventScroll: true });
}
