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
  text: string;
  is_edited: boolean;
  marks: Mark[];
}

export interface Panel {
  /** The first row, the op's own settings, and those that fold away. */
  rows: Control[][];
  error: { control: string; message: string; line: number | null } | null;
  is_stale: boolean;
  remark: string;
  switch: Side[];
  can_shrink: boolean;
  shaders: Shader[];
  /** Text that has not run: its pass, and what is wrong with it. */
  draft: { position: number; text: string; marks: Mark[] } | null;
  /** The pass and the line that the selection is about. */
  spotlight: [number, number] | null;
  opens_editor: boolean;
  /** Whether plain is on show because the editor was opened, and not because it was picked. */
  starts_from_plain: boolean;
}
