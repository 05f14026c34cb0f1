// A page of results that Python draws. It asks Python for one step after another.

function render({ el, get, on, send }) {
  const progress = element("progress");
  const cancel = button("Cancel", () => send({ name: "cancel" }));
  const status = element("span", { role: "status" });
  const table = element("div");
  const root = element("div", { className: "wl-explorer wl-sweeper" }, element("div", { className: "wl-toolbar" }, progress, cancel, status), table);
  root.dataset.lmSuppressShortcuts = "true";
  table.addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.cell) status.textContent = "Opening…";
    if (dataset.cell || dataset.sort) send({ name: dataset.cell ? "open" : "sort", value: dataset.cell ?? dataset.sort });
  });
  el.append(root);

  let stepping = false;
  function draw() {
    const { done, total, running, status: text } = get("panel");
    const scrolled = table.querySelector(".wl-scroll")?.scrollTop ?? 0;
    const { cell, sort } = table.contains(document.activeElement) ? document.activeElement.dataset : {};
    table.innerHTML = get("html"); // escaped by the template that made it
    table.querySelector(".wl-scroll").scrollTop = scrolled;
    table.querySelector(`[data-cell="${cell}"], [data-sort="${sort}"]`)?.focus({ preventScroll: true });
    Object.assign(progress, { max: total, value: done });
    cancel.disabled = !running;
    status.textContent = text;
    if (running && !stepping) stepping = setTimeout(() => ((stepping = false), send({ name: "step" })), 30);
  }

  on("change:panel", draw);
  draw();
}

export default scripted(render);
