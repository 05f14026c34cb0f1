// A sweep's matrix. It asks Python for one step after another.

function render({ model, el }) {
  const progress = element("progress");
  const cancel = button("Cancel", () => model.send({ name: "cancel" }));
  const status = element("span", { role: "status" });
  const table = element("div");
  const root = element("div", { className: "wl-explorer wl-sweeper" }, element("div", { className: "wl-toolbar" }, progress, cancel, status), table);
  root.dataset.lmSuppressShortcuts = "true";
  table.addEventListener("click", ({ target }) => target.dataset.cell && model.send({ name: "open", value: target.dataset.cell }));
  el.append(root);

  let stepping = false;
  function draw() {
    const { html, done, total, running, remark } = model.get("state");
    const scrolled = table.querySelector(".wl-scroll")?.scrollTop ?? 0;
    const focused = table.contains(document.activeElement) && document.activeElement.dataset.cell;
    table.innerHTML = html; // escaped by the template that made it
    table.querySelector(".wl-scroll").scrollTop = scrolled;
    if (focused) table.querySelector(`[data-cell="${focused}"]`).focus({ preventScroll: true });
    Object.assign(progress, { max: total, value: done });
    cancel.disabled = !running;
    status.textContent = remark || `${done} of ${total}${running || done === total ? "" : ", cancelled"}. Click a cell to open it.`;
    if (running && !stepping) stepping = setTimeout(() => ((stepping = false), model.send({ name: "step" })), 30);
  }

  model.on("change:state", draw);
  draw();
}

export default { render };
