// Node loads this before a user's script. It puts the recorder into the `webgpu` package as soon as that is loaded.
const { appendFileSync } = require("node:fs");

const { path, options } = JSON.parse(process.env.WGPULAB_RECORDING ?? "");
/** @type {any} */
const scope = globalThis;
scope.wgpulabOptions = options;
scope.wgpulabSend = (record) => appendFileSync(path, record);
require("node:vm").runInThisContext(require("node:fs").readFileSync(`${__dirname}/recorder.js`, "utf8"));

const { dlopen } = process;
process.dlopen = (/** @type {any} */ module, ...rest) => {
  dlopen(module, ...rest);
  if (module.exports.globals?.GPUDevice) scope.wgpulabRecorder.install(module.exports.globals);
};
