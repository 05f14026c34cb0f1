// scripts/frontend.py runs this, in this folder.

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const built = "../built";
const extension = `${built}/labextensions/wgpulab`;
const common = { bundle: true, minify: true, target: "es2022", metafile: true };

rmSync(built, { recursive: true, force: true });

// A widget's code reaches the page as text, so each is one file.
const widgets = await build({
  ...common,
  entryPoints: ["explorer.ts", "overview.ts", "widgets.css"],
  format: "esm",
  outdir: built,
});

// The cells' editors are JupyterLab's, so the extension must use JupyterLab's copy of CodeMirror.
const plugin = await build({
  ...common,
  entryPoints: ["lab/plugin.ts"],
  format: "cjs",
  packages: "external",
  write: false,
});
const shared = Object.values(plugin.metafile?.outputs ?? {}).flatMap(({ imports }) => imports.map(({ path }) => path));
const entry = await build({
  ...common,
  entryPoints: ["lab/entry.ts"],
  define: { SHARED: JSON.stringify([...new Set(shared)]) },
  banner: { js: `{function loadPlugin(require, module) {${plugin.outputFiles?.[0].text}}` },
  footer: { js: "}" },
  outdir: `${extension}/static`,
  entryNames: "entry.[hash]", // JupyterLab has browsers cache it for good
});
const load = Object.keys(entry.metafile?.outputs ?? {})[0].slice(extension.length + 1);
const jupyterlab = { extension: true, _build: { load, extension: "./extension" } };
writeFileSync(`${extension}/package.json`, JSON.stringify({ name: "wgpulab", version: "1.0.0", jupyterlab }));

const inputs = Object.keys(widgets.metafile?.inputs ?? {});
const packages = new Set(inputs.flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = [...packages].map((folder) => `${folder}\n\n${readFileSync(`${folder}/LICENSE`, "utf8")}`);
writeFileSync(`${built}/LICENSES.txt`, licences.join("\n\n"));
