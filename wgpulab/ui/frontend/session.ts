// The browser's side of scripted.py. Python holds all the state; a view draws it, and sends back what the user does.

import { box, element } from "./dom";

interface Model {
  comm_live: boolean;
  get(name: string): unknown;
  on(event: string, listener: () => void, owner: object): void;
  off(event: null, listener: null, owner: object): void;
}

interface Widget {
  get(name: string): string;
  send(message: object): void;
  widget_manager: { get_model(id: string): Promise<Model> };
}

// The result dims only after this long: dimming costs a repaint, and would flicker on a quick run.
const SLOW_MS = 400;
const GONE = "The kernel behind this result is gone. Run the cell again to go on; it will offer you any edits back.";
const REST_MS = 200;
const LONGEST_WAIT_TO_SAVE_MS = 3000;

export class Session<Panel> {
  readonly root = box("wl-explorer");
  /** Sends what Python does not know yet, such as text that is being typed. */
  flush = (_isSaving: boolean) => {};
  private readonly id = Math.random();
  private sent = 0;
  private slow?: number;
  private resting?: number;
  private whenAnswered?: () => void;
  private readonly closer = new AbortController();
  readonly closing = this.closer.signal;

  constructor(
    private readonly widget: Widget,
    private readonly state: Model,
    private readonly el: HTMLElement,
  ) {
    const gone = element("div", { className: "wl-gone", role: "status" });
    // The saved copy of the result is the output before this one. It is for when there is no live view.
    const hider = element("style", {}, `.wl-saved-${this.name} { display: none; }`);
    el.append(hider, gone, this.root);
    const showKernel = () => {
      gone.textContent = state.comm_live ? "" : GONE;
      this.root.classList.toggle("wl-dead", !state.comm_live);
    };
    state.on("comm_live_update", showKernel, this);
    showKernel();
    const offerCopy = () => {
      const detail = { name: this.name, data: state.get("saved") };
      document.dispatchEvent(new CustomEvent("wgpulab:saved-copy", { detail })); // for lab/saved_copies.ts
    };
    state.on("change:saved", offerCopy, this);
    // JupyterLab would take keys for its own commands, and cancels Enter and undo in an output.
    this.root.dataset.lmSuppressShortcuts = "true";
    this.root.addEventListener("keydown", (event) => {
      event.stopPropagation();
      if (event.key === "s" && (event.ctrlKey || event.metaKey)) this.saveNotebook(event, el);
      if (event.key === "Escape" && !event.defaultPrevented) this.leave();
    });
  }

  get name() {
    return this.widget.get("_saved_as");
  }

  get fillsWindow() {
    return this.root.matches(":popover-open");
  }

  /** A popover lies above all else, although JupyterLab confines what is in a cell. The cell keeps its height. */
  fillWindow(isWanted: boolean) {
    this.el.style.minHeight = isWanted ? `${this.el.offsetHeight}px` : "";
    if (isWanted) this.root.popover = "manual";
    this.root.togglePopover(isWanted);
    if (!isWanted) this.root.popover = null;
  }

  get panel() {
    return this.state.get("panel") as Panel;
  }

  get html() {
    return this.state.get("html") as string;
  }

  /** False while an answer is due: the state would then undo later changes on screen. */
  get isAnswered() {
    const [id, number] = this.state.get("answered") as number[];
    return id !== this.id || number === this.sent;
  }

  watch(drawPanel: () => void, drawHtml: () => void) {
    const answered = () => {
      if (!this.isAnswered) return;
      this.stopDimming();
      this.root.ariaBusy = "false";
      drawPanel();
      this.whenAnswered?.();
    };
    // A click is lost if what it is on is redrawn between the press and the release.
    let [isPressed, isDue] = [false, false];
    const drawUnlessPressed = () => {
      isDue = isPressed;
      if (!isPressed) drawHtml();
    };
    const release = () => {
      isPressed = false;
      setTimeout(() => isDue && drawUnlessPressed());
    };
    this.root.addEventListener("pointerdown", ({ button, target }) => {
      isPressed = button === 0 && !(target instanceof HTMLSelectElement); // A list's menu swallows the release.
    });
    for (const type of ["pointerup", "pointercancel"])
      document.addEventListener(type, release, { signal: this.closing });
    this.state.on("change:html", drawUnlessPressed, this);
    this.state.on("change:html", () => this.stopDimming(), this);
    this.state.on("change:answered", answered, this);
    this.state.on("change:html", () => this.keepSoon(), this);
    drawHtml();
    answered();
  }

  /** A change of control, or with `is_action` a command. */
  send(name: string, value?: unknown, is_action = true) {
    if (!this.post(name, value, is_action)) return false;
    clearTimeout(this.slow);
    this.slow = window.setTimeout(() => this.root.classList.add("wl-slow"), SLOW_MS);
    this.keepSoon();
    return true;
  }

  /** As `send`, for work that the user need not wait for. */
  post(name: string, value?: unknown, is_action = true) {
    if (!this.state.comm_live) return false;
    this.root.ariaBusy = "true";
    this.widget.send({ name, value, is_action, stamp: [this.id, ++this.sent] });
    return true;
  }

  /** Once the user pauses, Python brings the notebook's saved copy up to date, and does what takes the simulator. */
  keepSoon() {
    clearTimeout(this.resting);
    this.resting = window.setTimeout(() => (this.isAnswered ? this.keep() : this.keepSoon()), REST_MS);
  }

  close() {
    clearTimeout(this.resting);
    this.closer.abort();
    this.state.off(null, null, this);
  }

  private stopDimming() {
    clearTimeout(this.slow);
    this.root.classList.remove("wl-slow");
  }

  private leave() {
    if (this.fillsWindow) return this.fillWindow(false);
    (document.activeElement as HTMLElement).blur();
    this.el.closest<HTMLElement>(".jp-Cell")?.focus({ preventScroll: true });
  }

  private keep(isSaving = false) {
    this.flush(isSaving);
    return this.post("keep");
  }

  private saveNotebook(event: KeyboardEvent, outside: HTMLElement) {
    event.preventDefault();
    const save = () => {
      clearTimeout(patience);
      this.whenAnswered = undefined;
      outside.dispatchEvent(new KeyboardEvent("keydown", event));
    };
    const patience = setTimeout(save, this.keep(true) ? LONGEST_WAIT_TO_SAVE_MS : 0);
    this.whenAnswered = save;
  }
}

export function widget<Panel>(render: (session: Session<Panel>) => void) {
  return {
    async render({ model, el }: { model: Widget; el: HTMLElement }) {
      const state = await model.widget_manager.get_model(model.get("_state").replace("IPY_MODEL_", ""));
      const session = new Session<Panel>(model, state, el);
      render(session);
      return () => session.close();
    },
  };
}
