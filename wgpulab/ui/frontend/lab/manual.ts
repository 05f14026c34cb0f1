// A JupyterLab plugin: the manual opens from the Help menu, the Launcher and a notebook's links to ../docs.

import { ILabShell } from "@jupyterlab/application";
import { ICommandPalette, MainAreaWidget } from "@jupyterlab/apputils";
import { PageConfig } from "@jupyterlab/coreutils";
import { ILauncher } from "@jupyterlab/launcher";
import { IMainMenu } from "@jupyterlab/mainmenu";
import { markdownIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

const OPEN = "wgpulab:open-manual";
const FOLLOW_LINK = "rendermime:handle-local-link";
const ENTRIES = [
  { page: "index.html", label: "wgpulab Manual" },
  { page: "reference/api.html", label: "wgpulab API Reference" },
  { page: "reference/wgsl.html", label: "WGSL Reference" },
];

type Entry = Partial<(typeof ENTRIES)[number]> & { isLauncher?: boolean };

interface App {
  commands: { addCommand(id: string, options: object): void; execute(id: string, args: object): Promise<unknown> };
  serviceManager: { contents: { get(path: string, options: object): Promise<unknown> } };
}

interface Shell {
  add(widget: MainAreaWidget, area: string): void;
  activateById(id: string): void;
}

// The built manual is installed in this extension's folder, which Jupyter serves.
const urlOf = (page: string) => `${PageConfig.getOption("fullLabextensionsUrl")}/wgpulab/manual/${page}`;

function exists(app: App, path: string) {
  return app.serviceManager.contents.get(path, { content: false }).then(
    () => true,
    () => false,
  );
}

/** The site holds a copy of each notebook, but the user's own is the one to open. */
async function openNotebook(app: App, link: HTMLAnchorElement) {
  const name = link.pathname.split("/").pop() ?? "";
  for (const path of [name, `notebooks/${name}`]) {
    if (await exists(app, path)) return app.commands.execute("docmanager:open", { path });
  }
  window.open(link.href);
}

function manualTab(app: App) {
  const frame = Object.assign(document.createElement("iframe"), { title: "wgpulab Manual" });
  frame.style.cssText = "width: 100%; height: 100%; border: 0";
  frame.addEventListener("load", () => {
    const scheme = document.body.dataset.jpThemeLight === "false" ? "slate" : "default";
    frame.contentDocument?.body.setAttribute("data-md-color-scheme", scheme);
    frame.contentDocument?.addEventListener("click", (event) => {
      const link = (event.target as Element).closest("a");
      if (link?.origin !== location.origin) {
        link?.setAttribute("target", "_blank"); // most sites refuse to be shown in a frame
      } else if (link.pathname.endsWith(".ipynb")) {
        event.preventDefault();
        openNotebook(app, link);
      }
    });
  });
  const content = new Widget();
  content.addClass("jp-IFrame"); // so that the frame does not swallow a drag of the panels
  content.node.append(frame);
  const tab = new MainAreaWidget({ content });
  tab.id = "wgpulab-manual";
  Object.assign(tab.title, { label: frame.title, icon: markdownIcon });
  return { tab, frame };
}

/** A link to a page under docs/ opens the manual, unless the server has that very file. */
function followLinks(app: App) {
  const follow = async (event: MouseEvent) => {
    const link = (event.target as Element).closest<HTMLAnchorElement>(".jp-RenderedHTMLCommon a");
    // JupyterLab has rewritten a relative link as the file's download address.
    const [, file, name] = link?.pathname.match(/\/(docs\/([\w/-]+)\.md)$/) ?? [];
    if (link?.origin !== location.origin || !name) return;
    event.preventDefault();
    event.stopPropagation();
    const path = decodeURIComponent(link.pathname.match(/\/files\/(.*)/)?.[1] ?? file);
    const isOurs = !(await exists(app, path)) && (await fetch(urlOf(`${name}.html`), { method: "HEAD" })).ok;
    if (isOurs) await app.commands.execute(OPEN, { page: `${name}.html${link.hash}` });
    else await app.commands.execute(FOLLOW_LINK, { path, id: link.hash });
  };
  document.addEventListener("click", follow, true);
}

export default {
  id: "wgpulab:manual",
  autoStart: true,
  optional: [ILabShell, IMainMenu, ILauncher, ICommandPalette],
  activate(
    app: App,
    shell: Shell | null,
    menus: { helpMenu: { addGroup(items: object[], rank: number): void } } | null,
    launcher: { add(item: object): void } | null,
    palette: { addItem(item: object): void } | null,
  ) {
    let shown: ReturnType<typeof manualTab> | undefined;
    app.commands.addCommand(OPEN, {
      label: ({ label }: Entry) => label,
      icon: ({ isLauncher }: Entry) => (isLauncher ? markdownIcon : undefined),
      execute({ page = ENTRIES[0].page }: Entry) {
        if (!shell) return void window.open(urlOf(page)); // Notebook 7 has no tabs of its own
        if (!shown || shown.tab.isDisposed) {
          shown = manualTab(app);
          shell.add(shown.tab, "main");
        }
        shown.frame.src = urlOf(page);
        shell.activateById(shown.tab.id);
      },
    });
    const items = ENTRIES.map((args) => ({ command: OPEN, args }));
    menus?.helpMenu.addGroup(items, 1);
    for (const item of items) {
      launcher?.add({ ...item, args: { ...item.args, isLauncher: true }, category: "wgpulab" });
      palette?.addItem({ ...item, category: "Help" });
    }
    followLinks(app);
  },
};
