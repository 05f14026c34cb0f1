// The tab's side of channel.py.

// Jupyter's server refuses a message of more than 10 MiB.
const PIECE_BYTES = 2 ** 20;
// In this order, since each also names those after it.
const BROWSERS = { Firefox: "Firefox/", Edge: "Edg/", Chrome: "Chrome/", Safari: "Safari/" };

/** @param {{ model: any }} widget */
async function initialize({ model }) {
  const { kernel } = model.widget_manager;
  if (!kernel?.supportsSubshells) return undefined; // Python then says what it needs
  const pipe = await model.widget_manager.get_model(model.get("pipe").replace("IPY_MODEL_", ""));
  const address = URL.createObjectURL(new Blob([model.get("runner")], { type: "text/javascript" }));
  /** @type {typeof import("../../runtime/web/runner.js")} */
  const { Responder } = await import(address);
  URL.revokeObjectURL(address);
  const { subshell_id } = (await kernel.requestCreateSubshell({}).done).content;
  const tab = Math.random().toString(36).slice(2);
  let responder = new Responder(navigator.gpu);
  let sent = 0;

  /** @param {string} type @param {object} content @param {ArrayBuffer[]} buffers */
  function toSubshell(type, content, buffers = []) {
    sent += 1;
    const sender = {
      session: kernel.clientId,
      username: kernel.username,
      date: new Date().toISOString(),
      version: "5.3",
    };
    const header = { ...sender, msg_id: `${tab}-${sent}`, msg_type: type, subshell_id };
    const message = { channel: "shell", header, parent_header: {}, metadata: {}, buffers };
    kernel.sendShellMessage({ ...message, content: { comm_id: tab, ...content } }, false, true);
  }

  /** @param {object} data @param {ArrayBuffer[]} buffers */
  const send = (data, buffers = []) => toSubshell("comm_msg", { data: { ...data, tab } }, buffers);

  function stop() {
    responder.runner?.device.destroy();
    responder = new Responder(navigator.gpu);
  }

  /** @param {{ kind: string, tab: string, request: number }} message @param {DataView<ArrayBuffer>[]} buffers */
  async function onMessage({ kind, tab: wanted, request }, [view] = []) {
    if (wanted !== tab) return;
    if (kind === "ping") send({ kind: "pong" });
    if (kind === "stop") stop();
    if (kind !== "request") return;
    send({ kind: "started", request });
    const reply = await (
      await responder.answer(new Uint8Array(view.buffer, view.byteOffset, view.byteLength))
    ).arrayBuffer();
    for (let start = 0; start < reply.byteLength; start += PIECE_BYTES) {
      const end = start + PIECE_BYTES;
      send({ kind: "reply", request, is_last: end >= reply.byteLength }, [reply.slice(start, end)]);
    }
  }

  const leave = () => send({ kind: "bye" });
  pipe.on("msg:custom", onMessage);
  window.addEventListener("pagehide", leave);
  toSubshell("comm_open", { target_name: pipe.model_id, data: {} });
  send({
    kind: "hello",
    browser: Object.entries(BROWSERS).find(([, mark]) => navigator.userAgent.includes(mark))?.[0] ?? "browser",
  });
  return () => {
    window.removeEventListener("pagehide", leave);
    stop();
    toSubshell("comm_close", { data: {} });
    kernel.requestDeleteSubshell({ subshell_id });
  };
}

export default { initialize };
