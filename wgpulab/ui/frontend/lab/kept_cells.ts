// A JupyterLab plugin: the Explorer's "Keep as cell" puts new cells below its own. It needs no kernel.

import { INotebookTracker } from "@jupyterlab/notebook";

interface Panel {
  content: { widgets: readonly { node: HTMLElement }[] };
  model: { sharedModel: { insertCells(at: number, cells: object[]): void } } | null;
}

export default {
  id: "wgpulab:kept-cells",
  autoStart: true,
  optional: [INotebookTracker],
  activate(_app: unknown, tracker: { forEach(visit: (panel: Panel) => void): void } | null) {
    document.addEventListener("wgpulab:keep-cells", (event) => {
      const { from, sources }: { from: Node; sources: string[] } = (event as CustomEvent).detail;
      tracker?.forEach(({ content, model }) => {
        const at = content.widgets.findIndex(({ node }) => node.contains(from));
        if (at < 0) return;
        const cells = sources.map((source) => ({ cell_type: "code", source, metadata: { trusted: true } }));
        model?.sharedModel.insertCells(at + 1, cells);
        event.preventDefault(); // This tells the Explorer that they are in.
      });
    });
  },
};
