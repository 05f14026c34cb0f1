// The debugger's controls, below the editor. stepper.py does what they ask for.

import { arrange, box, button, dataOf, element, withCode } from "../dom";
import type { Debugger } from "./panel";
import type { Act } from "./viewer";

type Move = [string, ...unknown[]];

/** These keys also step while the result has the focus, where the arrows move the selection. */
export const STEP_KEYS: Record<string, Move> = { ",": ["into", -1], ".": ["into", 1] };
const KEYS: Record<string, Move> = {
  ...STEP_KEYS,
  ArrowLeft: ["into", -1],
  ArrowRight: ["into", 1],
  ArrowUp: ["over", -1],
  ArrowDown: ["over", 1],
  PageUp: ["loop", -1],
  PageDown: ["loop", 1],
  Home: ["step", 0],
  End: ["step", Number.MAX_SAFE_INTEGER],
  "[": ["neighbour", -1],
  "]": ["neighbour", 1],
  o: ["out"],
  b: ["barrier", 1],
  v: ["barrier", -1],
};

class Slider {
  readonly input = element("input", { type: "range", min: "0" });
  private readonly text = element("span");
  readonly node = element("label", { className: "wl-slider" }, this.input, this.text);

  constructor(name: string, onInput: (value: number) => void) {
    this.input.ariaLabel = name;
    this.input.oninput = () => onInput(this.input.valueAsNumber);
  }

  update(value: number, most: number, text: string) {
    Object.assign(this.input, { max: Math.max(most, 0), value });
    this.text.textContent = text;
  }
}

export class Stepper {
  private readonly thread = this.numberBox("thread");
  private readonly workgroup = this.numberBox("workgroup");
  private readonly barriers = [
    this.mover("◂", "To the barrier before. Key: V", ["barrier", -1], "previous barrier"),
    this.mover("Barrier ▸", "To the next barrier. Key: B", ["barrier", 1]),
  ];
  private readonly label = element("b", { className: "wl-software wl-context" }, "simulated");
  private readonly frames = element("span", { className: "wl-frames", role: "group", ariaLabel: "call stack" });
  private readonly message = element("span", { role: "status" });
  private readonly gpu = this.mover("GPU's values", "Record this thread's values on the GPU too", ["gpu"]);
  private readonly difference = box("wl-outdated");
  private readonly steps = new Slider("step", (value) => this.slide(["step", value]));
  private readonly loops: Slider[] = [];
  private readonly sliders = box("wl-sliders");
  private readonly strip = element("div", { className: "wl-strip", role: "img", ariaLabel: "threads at this step" });
  readonly memory = box("wl-report wl-memory");
  readonly node = element("div", { className: "wl-stepper", tabIndex: 0, role: "group", ariaLabel: "debugger" });
  private drawnMemory = "";
  private isSliding = false;
  private latest?: Move;

  constructor(private readonly act: Act) {
    const toolbar = box(
      "wl-toolbar",
      box(
        "wl-joined",
        this.mover("◂", "Step back. Key: ←", ["into", -1], "step back"),
        this.mover("Step ▸", "Key: →", ["into", 1]),
      ),
      this.mover("Over", "Step over calls. Key: ↓, and ↑ to go back", ["over", 1]),
      this.mover("Out", "Finish this call. Key: O", ["out"]),
      box("wl-joined", ...this.barriers),
      this.mover("First NaN", "To the step that makes the first NaN or infinity", ["nan"]),
      this.thread.node,
      this.workgroup.node,
    );
    this.node.append(
      toolbar,
      this.sliders,
      this.strip,
      box("wl-place", this.gpu, this.label, this.frames, this.message),
      this.difference,
    );
    this.node.addEventListener("keydown", (event) => this.onKey(event));
    this.strip.onclick = (event) => {
      const { thread } = dataOf(event, "[data-thread]");
      if (thread) this.move(["thread", thread]);
    };
    this.memory.onclick = (event) => {
      const { barrier, thread } = dataOf(event, "[data-barrier]");
      if (barrier) this.move(["memory", Number(barrier), Number(thread)]);
    };
  }

  move(move: Move) {
    this.act("step", move);
    if (!this.node.contains(document.activeElement)) this.node.focus({ preventScroll: true });
  }

  update(place: Debugger | null) {
    // A drag sends one place at a time, so that no queue builds up behind the pointer.
    const { latest } = this;
    [this.isSliding, this.latest] = [false, undefined];
    this.node.hidden = !place;
    this.memory.hidden = !place?.memory;
    if (!place) return;
    if (latest) this.slide(latest);
    else this.drawSliders(place);
    this.thread.update(place.thread, place.threads.length);
    this.workgroup.update(place.workgroup, place.workgroups);
    for (const each of this.barriers) each.hidden = !place.has_barriers;
    this.label.title = place.manner;
    this.frames.replaceChildren(
      ...place.frames.map(({ name, line }, depth) =>
        button(`${name}, line ${line}`, () => this.move(["frame", depth]), {
          title: depth + 1 < place.frames.length ? "To the end of this line" : "To the start of this call",
        }),
      ),
    );
    this.message.replaceChildren(...withCode(place.error || place.remark));
    this.message.className = place.error ? "wl-refused" : "";
    Object.assign(this.gpu, { hidden: place.shows_gpu === null, ariaPressed: String(place.shows_gpu) });
    this.difference.hidden = !place.difference || Boolean(place.shows_gpu);
    this.difference.textContent = `${place.difference} “GPU's values” finds where they part.`;
    this.drawStrip(place);
    if (place.memory !== this.drawnMemory) this.memory.innerHTML = this.drawnMemory = place.memory;
  }

  private drawSliders({ step, steps, loops }: Debugger) {
    const spelled = (number: number) => number.toLocaleString("en");
    this.steps.update(step, steps - 1, `step ${spelled(step + 1)} of ${spelled(steps)}`);
    const shown = loops.map(({ line, number, count }, level) => {
      this.loops[level] ??= new Slider(`loop ${level + 1}`, (value) => this.slide(["iteration", level, value]));
      const text = number < count ? `iteration ${spelled(number)} (0–${spelled(count - 1)})` : "the loop ends";
      this.loops[level].update(number, count - 1, `line ${line}: ${text}`);
      return this.loops[level].node;
    });
    arrange(this.sliders, [this.steps.node, ...shown]);
  }

  private drawStrip({ threads, thread }: Debugger) {
    this.strip.hidden = threads.length < 2;
    const cells = threads.map(([colour, words], at) => {
      const cell = (this.strip.children[at] as HTMLElement | undefined) ?? element("i");
      Object.assign(cell, { title: `thread ${at} ${words}`, className: at === thread ? "wl-chosen" : "" });
      cell.style.backgroundColor = colour;
      cell.dataset.thread = String(at);
      return cell;
    });
    if (cells.length !== this.strip.children.length) this.strip.replaceChildren(...cells);
  }

  private slide(move: Move) {
    if (this.isSliding) this.latest = move;
    else this.isSliding = this.act("step", move);
  }

  private mover(label: string, title: string, move: Move, ariaLabel = label.replace(" ▸", "")) {
    return button(label, () => this.move(move), { title, ariaLabel });
  }

  private numberBox(name: string) {
    const input = element("input", { type: "number", min: "0", ariaLabel: name });
    let isTyping = false;
    input.oninput = () => (isTyping = true);
    input.onblur = () => (isTyping = false);
    input.onchange = () => {
      isTyping = false;
      this.act("step", [name, input.value]);
    };
    const node = element("label", {}, `${name} `, input);
    const update = (value: number, count: number) => {
      Object.assign(input, { max: count - 1, title: `From 0 to ${count - 1}` });
      if (!isTyping) input.valueAsNumber = value;
      input.style.width = `${String(count).length + 4.5}ch`;
      node.hidden = count < 2;
    };
    return { node, update };
  }

  private onKey(event: KeyboardEvent) {
    const move = KEYS[event.key.length > 1 ? event.key : event.key.toLowerCase()];
    const isOwn = (event.target as Element).matches(event.key.length > 1 ? "input" : "input[type=number]");
    if (!move || isOwn || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.move(move);
  }
}
