// What JupyterLab loads: a module federation container, which hands the plugin JupyterLab's own modules.

// Both are put in by bundle.js.
declare const SHARED: string[];
declare function loadPlugin(require: (name: string) => unknown, module: { exports?: unknown }): void;

type Scope = Record<string, Record<string, { get(): Promise<() => unknown> }>>;

let scope: Scope;
const container = {
  init(given: Scope) {
    scope = given;
  },
  async get() {
    // Notebook 7 and Voila lack some of JupyterLab's modules, whose tokens are optional here.
    const present = SHARED.filter((name) => name in scope);
    const loading = present.map(async (name) => [name, (await Object.values(scope[name])[0].get())()] as const);
    const modules = new Map(await Promise.all(loading));
    const module: { exports?: unknown } = {};
    loadPlugin((name) => modules.get(name) ?? {}, module);
    return () => module.exports;
  },
};

const page = window as { _JUPYTERLAB?: Record<string, unknown> };
page._JUPYTERLAB ??= {};
page._JUPYTERLAB.wgpulab = container;
