// A JupyterLab plugin: a cell that starts with %%wgsl is numbered, coloured, indented and commented as WGSL.

import { type Language, language, StreamLanguage } from "@codemirror/language";
import { Compartment, EditorState, Prec } from "@codemirror/state";
import { lineNumbers } from "@codemirror/view";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { parser } from "../editor/language";

const MAGIC = /^\s*%%wgsl\b/;

function wgslCells(wgsl: Language, text: string) {
  const extensions = [wgsl, lineNumbers()];
  const compartment = new Compartment();
  const switching = EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
    const isWgsl = MAGIC.test(newDoc.sliceString(0, 40));
    if (!docChanged || isWgsl === (startState.facet(language) === wgsl)) return null;
    return { effects: compartment.reconfigure(isWgsl ? extensions : []) };
  });
  // Of an editor's languages, the first counts.
  return [Prec.highest(compartment.of(MAGIC.test(text) ? extensions : [])), switching];
}

export default {
  id: "wgpulab:wgsl-cells",
  autoStart: true,
  optional: [IEditorExtensionRegistry],
  activate(_app: unknown, registry: { addExtension(extension: object): void } | null) {
    if (!registry) return; // Voila has no editors, and none of CodeMirror's modules
    const wgsl = StreamLanguage.define(parser);
    registry.addExtension({
      name: "wgpulab:wgsl-cells",
      factory: ({ model }: { model: { sharedModel: { getSource(): string } } }) =>
        EditorExtensionRegistry.createImmutableExtension(wgslCells(wgsl, model.sharedModel.getSource())),
    });
  },
};
