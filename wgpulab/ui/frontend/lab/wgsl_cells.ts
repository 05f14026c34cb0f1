// A JupyterLab plugin: a cell that starts with %%wgsl is coloured, indented and commented as WGSL.

import { language } from "@codemirror/language";
import { Compartment, EditorState, Prec } from "@codemirror/state";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { wgsl } from "../editor/language";

const MAGIC = /^\s*%%wgsl\b/;

function wgslCells(text: string) {
  const compartment = new Compartment();
  const switching = EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
    const isWgsl = MAGIC.test(newDoc.sliceString(0, 40));
    if (!docChanged || isWgsl === (startState.facet(language) === wgsl)) return null;
    return { effects: compartment.reconfigure(isWgsl ? wgsl : []) };
  });
  // Of an editor's languages, the first counts.
  return [Prec.highest(compartment.of(MAGIC.test(text) ? wgsl : [])), switching];
}

export default {
  id: "wgpulab:wgsl-cells",
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate(_app: unknown, registry: { addExtension(extension: object): void }) {
    registry.addExtension({
      name: "wgpulab:wgsl-cells",
      factory: ({ model }: { model: { sharedModel: { getSource(): string } } }) =>
        EditorExtensionRegistry.createImmutableExtension(wgslCells(model.sharedModel.getSource())),
    });
  },
};
