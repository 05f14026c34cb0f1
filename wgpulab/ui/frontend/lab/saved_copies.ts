// A JupyterLab plugin: a widget's saved copy stays current after the page is reloaded, when the kernel cannot reach it.

import { INotebookTracker } from "@jupyterlab/notebook";

type Bundle = Record<string, string | undefined>;

interface Outputs {
  length: number;
  get(at: number): { data: Bundle };
  set(at: number, output: object): void;
}

interface Tracker {
  forEach(visit: (panel: { model: { cells: Iterable<{ outputs?: Outputs }> } | null }) => void): void;
}

function update(outputs: Outputs, name: string, data: Bundle) {
  for (let at = 0; at < outputs.length; at++) {
    const html = outputs.get(at).data["text/html"];
    if (html?.includes(`wl-saved-${name}`) && html !== data["text/html"]) {
      outputs.set(at, { output_type: "display_data", data, metadata: {} });
    }
  }
}

export default {
  id: "wgpulab:saved-copies",
  autoStart: true,
  optional: [INotebookTracker],
  activate(_app: unknown, tracker: Tracker | null) {
    document.addEventListener("wgpulab:saved-copy", (event) => {
      const { name, data } = (event as CustomEvent).detail;
      tracker?.forEach(({ model }) => {
        for (const { outputs } of model?.cells ?? []) if (outputs) update(outputs, name, data);
      });
    });
  },
};
