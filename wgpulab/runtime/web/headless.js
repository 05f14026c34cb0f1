// Asks dawn.py for one request after another, from Node or from a page in a headless browser.
import { Responder } from "./runner.js";

const inNode = globalThis.process;

/** @param {GPU | undefined} gpu @param {string} address */
async function serve(gpu, address) {
  const responder = new Responder(gpu);
  let reply = new Blob([]);
  for (;;) {
    const response = await fetch(address, { method: "POST", body: await reply.arrayBuffer() });
    const request = new Uint8Array(await response.arrayBuffer());
    reply = request.length ? await responder.answer(request) : new Blob([]);
  }
}

if (inNode) {
  const [, , address, entry, toggles] = inNode.argv;
  // Python holds the other end. An ordinary exit would wait for a shader that may never end.
  inNode.stdin.on("close", () => inNode.kill(inNode.pid, "SIGKILL")).resume();
  const { create, globals } = await import(entry);
  Object.assign(globalThis, globals);
  await serve(create([`enable-dawn-features=${toggles}`, "disable-dawn-features=timestamp_quantization"]), address);
} else {
  await serve(navigator.gpu, "next").finally(() => window.close());
}
