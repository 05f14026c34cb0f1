// A page of results that Python draws. It asks Python for one step after another.

import { box, button, dataOf, element, redraw } from "./dom";
import { type Control, Fields } from "./fields";
import { widget } from "./session";

interface Panel {
  done: number;
  total: number;
  running: boolean;
  status: string;
  error: string;
  controls: Control[];
  commands: Record<string, string>;
  opened: { cell: number; count: number; alternative: string; links: [string, number][] } | null;
}

const STEP_PAUSE_MS = 30;

export default widget<Panel>((session) => {
  const progress = element("progress");
  const cancel = button("Cancel", () => {
    session.post("cancel");
    cancel.disabled = true;
    status.textContent = "Cancelling, as soon as the case that is running ends…";
  });
  const resume = button("Resume", () => session.post("resume"));
  const status = element("span", { role: "status", className: "wl-hint" });
  const table = element("div", { tabIndex: -1 });
  const fields = new Fields((name, value) => session.send(name, value, false));
  const row = box("wl-row");
  const commands = box("wl-toolbar");
  const error = element("div", { className: "wl-error", role: "alert" });
  const opened = box("wl-opened");
  session.root.append(
    box("wl-toolbar", progress, cancel, resume, status),
    table,
    box("wl-entry", row, commands),
    error,
    opened,
  );

  table.addEventListener("click", (event) => {
    const { cell, action, value } = dataOf(event, "[data-cell], [data-action]");
    if (cell) status.textContent = "Opening…";
    if (cell) session.send("open", cell);
    if (action) session.send(action, value);
  });

  let stepping: number | undefined;
  let scrolledTo = session.panel.opened?.count;
  function markOpened() {
    for (const each of table.querySelectorAll<HTMLElement>("[data-cell]")) {
      each.ariaCurrent = String(each.dataset.cell === String(session.panel.opened?.cell));
    }
  }

  function offerButtons() {
    const { alternative = "", links = [] } = session.panel.opened ?? {};
    if (opened.textContent === [alternative, ...links.map(([label]) => label)].join("")) return;
    opened.replaceChildren(
      ...(alternative ? [button(alternative, () => session.send("alternative"))] : []),
      ...links.map(([label, cell]) => button(label, () => session.send("open", String(cell)))),
    );
  }

  function drawPanel() {
    const { panel } = session;
    Object.assign(progress, { max: panel.total, value: panel.done, hidden: panel.done === panel.total });
    Object.assign(cancel, { hidden: !panel.running, disabled: false });
    resume.hidden = panel.running || panel.done === panel.total;
    status.textContent = panel.status;
    error.textContent = panel.error;
    error.hidden = !panel.error;
    fields.draw(row, panel.controls);
    if (!commands.children.length)
      commands.append(
        ...Object.entries(panel.commands).map(([name, label]) => button(label, () => session.send(name))),
      );
    markOpened();
    offerButtons();
    if (panel.opened && panel.opened.count !== scrolledTo) {
      scrolledTo = panel.opened.count;
      // The Explorer below takes a moment to appear, and until then there may be no room to scroll.
      const whole = session.root.closest(".widget-vbox") ?? opened;
      const watcher = new ResizeObserver(() => {
        opened.scrollIntoView({ block: "start" });
        if (whole.children[1]?.querySelector(".wl-head")) watcher.disconnect();
      });
      watcher.observe(whole);
    }
    clearTimeout(stepping);
    if (panel.running) stepping = window.setTimeout(() => session.post("step"), STEP_PAUSE_MS);
  }

  session.watch(drawPanel, () => {
    redraw(table, session.html);
    markOpened();
  });
});
