// The little that the plugin uses. The real package would bring most of JupyterLab along.
declare module "@jupyterlab/codemirror" {
  export const IEditorExtensionRegistry: unknown;
  export const EditorExtensionRegistry: { createImmutableExtension(extension: unknown): unknown };
}

declare module "@jupyterlab/notebook" {
  export const INotebookTracker: unknown;
}
