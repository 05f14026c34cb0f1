// The little that the plugin uses. The real package would bring most of JupyterLab along.
declare module "@jupyterlab/codemirror" {
  export const IEditorExtensionRegistry: unknown;
  export const EditorExtensionRegistry: { createImmutableExtension(extension: unknown): unknown };
}

declare module "@jupyterlab/notebook" {
  export const INotebookTracker: unknown;
}

declare module "@jupyterlab/application" {
  export const ILabShell: unknown;
}

declare module "@jupyterlab/apputils" {
  export const ICommandPalette: unknown;
  export class MainAreaWidget {
    constructor(options: { content: object });
    id: string;
    readonly title: object;
    readonly isDisposed: boolean;
  }
}

declare module "@jupyterlab/coreutils" {
  export const PageConfig: { getOption(name: string): string };
}

declare module "@jupyterlab/launcher" {
  export const ILauncher: unknown;
}

declare module "@jupyterlab/mainmenu" {
  export const IMainMenu: unknown;
}

declare module "@jupyterlab/ui-components" {
  export const markdownIcon: unknown;
}

declare module "@lumino/widgets" {
  export class Widget {
    readonly node: HTMLElement;
    addClass(name: string): void;
  }
}
