// What widget.py publishes.

import type { Mark } from "../editor/marks";
import type { Control } from "../fields";

export interface Side {
  variant: string;
  nature: string;
  hint: string;
  verdict: string;
  result: string;
  can_run: boolean;
}

export interface Shader {
  name: string;
  /** What a %%wgsl cell would call it. */
  variable: string;
  text: string;
  /** It is null unless the text has been edited. */
  original: string | null;
  marks: Mark[];
  unreached: number[];
  /** A line, its share of the cost, and that in words. */
  heat: [number, number, string][];
}

export interface Annotation {
  label: string;
  text: string;
  detail: string;
  /** The thread and the time of the step that made the value. */
  source: [number, number] | null;
  is_operand: boolean;
  is_old: boolean;
  is_fault: boolean;
}

export interface Debugger {
  /** Which of the shaders it is in. */
  position: number;
  line: number;
  annotations: Record<string, Annotation[]>;
  frames: { name: string; line: number }[];
  loops: { line: number; number: number; count: number }[];
  step: number;
  steps: number;
  thread: number;
  /** Each thread's colour at this step, and what it does there. */
  threads: [string, string][];
  workgroup: number;
  workgroups: number;
  has_barriers: boolean;
  /** It is null if there is no GPU to ask. */
  shows_gpu: boolean | null;
  manner: string;
  error: string;
  remark: string;
  difference: string;
  memory: string;
}

export interface Keeping {
  cell: string;
  run: string;
  /** Only Python reads this. */
  work: object;
  texts: [string, string][];
  launch: string;
  restorations: number;
}

export interface Panel {
  heading: string;
  /** How the pasted values were read. */
  reading: string;
  /** The first row, the op's own settings, and those that fold away. */
  rows: Control[][];
  error: { control: string; message: string; line: number | null } | null;
  is_stale: boolean;
  remark: string;
  switch: Side[];
  can_shrink: boolean;
  shaders: Shader[];
  /** Text that has not run: its pass, and what is wrong with it. */
  drafts: { position: number; text: string; marks: Mark[] }[];
  debugger: Debugger | null;
  is_debugger_due: boolean;
  keeping: Keeping | null;
  shows_heat: boolean;
  opens_editor: boolean;
  /** Whether plain is on show because the editor was opened, and not because it was picked. */
  starts_from_plain: boolean;
}
