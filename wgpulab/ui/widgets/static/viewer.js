// The result. Python draws it; clicks and keys go back as actions.

const KEYS = {
  ArrowUp: ["move", [-1, 0]],
  ArrowDown: ["move", [1, 0]],
  ArrowLeft: ["move", [0, -1]],
  ArrowRight: ["move", [0, 1]],
  n: ["next"],
  w: ["worst"],
  "+": ["zoom_in"],
  "-": ["zoom_out"],
};

class Viewer {
  constructor(act) {
    this.node = element("div", { className: "wl-result", tabIndex: 0, role: "group", ariaLabel: "result; arrow keys move" });
    this.node.addEventListener("click", ({ target }) => {
      const { action, at, block } = target.closest("button[data-action], [data-at], [data-block]")?.dataset ?? {};
      if (action) act(action);
      if (at !== undefined) act("go_to", at);
      if (block) act("block", JSON.parse(block));
    });
    this.node.addEventListener("change", ({ target }) => target.matches("select") && act(target.dataset.action, target.value));
    this.node.addEventListener("keydown", (event) => {
      if (event.target.matches("input") && event.key === "Enter") act(event.target.dataset.action, event.target.value);
      if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || !KEYS[event.key]) return;
      event.preventDefault();
      act(...KEYS[event.key]);
    });
  }

  draw(html) {
    const { node } = this;
    const open = [...node.querySelectorAll("details[data-keep][open]")].map((details) => details.dataset.keep);
    const focused = node.contains(document.activeElement) && document.activeElement.dataset;
    node.innerHTML = html; // escaped by the template that made it
    for (const details of node.querySelectorAll("details[data-keep]")) details.open = open.includes(details.dataset.keep);
    if (focused) (node.querySelector(`[data-action="${focused.action}"]:enabled`) ?? node).focus({ preventScroll: true });
    node.querySelector(".wl-verdict").role = "status";
    const line = node.querySelector(".wl-repeat code");
    const copy = button("Copy", () => navigator.clipboard.writeText(line.textContent).then(() => (copy.textContent = "Copied")));
    if (navigator.clipboard) line?.after(" ", copy);
  }
}
