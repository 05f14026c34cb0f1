// wgpulab's recorder. It keeps each compute dispatch of a page, with its buffers before and after.
// Load it before the app, in the page and in each worker that uses WebGPU. A button then downloads the capture.
// The file holds the app's shaders and data. The manual's page on formats describes it.
(() => {
  /** @type {any} */
  const scope = globalThis;
  if (scope.wgpulabRecorder) return;

  const { label: wanted = "", start = 0, stop = Infinity, maxBytes = 2 ** 30 } = scope.wgpulabOptions ?? {};
  const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, INDIRECT] = [1, 4, 8, 64, 128, 256];
  const RAN = 0x52414e21;
  const utf8 = (text) => new TextEncoder().encode(text);

  /** Frames a record: the lengths of its header and its data, and then those two. */
  function framed(header, data = new Uint8Array()) {
    const text = utf8(JSON.stringify(header));
    const record = new Uint8Array(8 + text.length + data.length);
    record.set(new Uint8Array(Uint32Array.of(text.length, data.length).buffer));
    record.set(text, 8);
    record.set(data, 8 + text.length);
    return record;
  }

  const context = Math.random().toString(36).slice(2, 8);
  let ids = 0;
  const newId = () => `${context}-${ids++}`;
  const stored = new Set();
  let [encoded, storedBytes, waitingBytes] = [0, 0, 0];
  // This settles once the buffers of everything that was submitted have been read.
  let drained = Promise.resolve();
  const send = scope.wgpulabSend ?? keepForDownload();
  const emit = (header, data) => send(framed(header, data), header.type);

  /** This is what is known of each of WebGPU's objects. */
  const known = new WeakMap();
  const unwrapped = {};

  function install(classes) {
    /** Replaces a method. The new one gets a call of the old one, the object, and the arguments. */
    function wrap(kind, name, replacement) {
      const prototype = classes[kind].prototype;
      const original = prototype[name];
      if (!original) return;
      unwrapped[name] = original;
      prototype[name] = function (...given) {
        return replacement((...args) => original.apply(this, args), this, ...given);
      };
    }
    /** Notes something about each object that a method of the device makes. */
    function note(name, describe) {
      wrap("GPUDevice", name, (create, device, descriptor) => {
        const made = create(descriptor);
        const facts = describe(descriptor ?? {}, deviceOf(device));
        const keep = (object) => known.set(object, facts) && object;
        return name.endsWith("Async") ? made.then(keep) : keep(made);
      });
    }

    wrap("GPUDevice", "createBuffer", (create, device, descriptor) => {
      const { label, size, usage, mappedAtCreation } = descriptor;
      const isWidened = usage & (STORAGE | UNIFORM | INDIRECT) && !(usage & COPY_SRC);
      const buffer = create(isWidened ? { label, size, usage: usage | COPY_SRC, mappedAtCreation } : descriptor);
      // Some apps pool their buffers by usage.
      if (isWidened) Object.defineProperty(buffer, "usage", { value: usage });
      known.set(buffer, { id: newId(), isWidened, device: deviceOf(device) });
      return buffer;
    });
    note("createShaderModule", ({ code, label }) => ({ code, label, writable: writableBindings(code) }));
    for (const name of ["createComputePipeline", "createComputePipelineAsync"]) {
      note(name, ({ label, compute: { module, entryPoint, constants } }) => {
        const numbers = Object.entries(constants ?? {}).map(([key, value]) => [key, Number(value)]);
        return { label, shader: known.get(module), entryPoint, constants: Object.fromEntries(numbers) };
      });
    }
    note("createBindGroupLayout", ({ entries }) => {
      const dynamic = [...entries].filter((entry) => entry.buffer?.hasDynamicOffset);
      return dynamic.map((entry) => entry.binding).sort((a, b) => a - b);
    });
    note("createBindGroup", ({ layout, entries }) =>
      [...entries].flatMap(({ binding, resource }) => {
        const { buffer, offset = 0, size } = resource instanceof classes.GPUBuffer ? { buffer: resource } : resource;
        const dynamic = known.get(layout)?.indexOf(binding) ?? -1;
        if (!known.has(buffer)) return [];
        const whole = {
          binding: Math.trunc(binding),
          offset: Math.trunc(offset),
          size: Math.trunc(size ?? buffer.size - offset),
        };
        return [{ ...whole, buffer, dynamic }];
      }),
    );
    note("createCommandEncoder", (_, device) => ({ device, dispatches: [], filtered: 0 }));

    wrap("GPUCommandEncoder", "copyBufferToBuffer", (copy, _, source, ...rest) => {
      // A copy that the app's own usage forbids must still fail.
      const { isWidened, device } = known.get(source) ?? {};
      return copy(isWidened ? newBuffer(device, source.size, source.usage, source.label) : source, ...rest);
    });
    wrap("GPUCommandEncoder", "finish", (finish, encoder, ...given) => {
      const commands = finish(...given);
      known.set(commands, known.get(encoder));
      return commands;
    });

    // No buffer can be copied inside a pass. So the app's pass ends at once, and each dispatch gets one of its own.
    // An empty one stays open for as long as the app's would, so that the app gets the errors that it should.
    wrap("GPUCommandEncoder", "beginComputePass", (begin, encoder, descriptor) => {
      if (!known.has(encoder)) return begin(descriptor);
      const { label, timestampWrites: { querySet, beginningOfPassWriteIndex, endOfPassWriteIndex } = {} } = {
        ...descriptor,
      };
      const timed = (writes) => {
        const isTimed = Object.values(writes)[0] !== undefined;
        const pass = begin(isTimed ? { label, timestampWrites: { querySet, ...writes } } : { label });
        pass.end();
        return pass;
      };
      const pass = timed({ beginningOfPassWriteIndex });
      const own = { encoder, begin: () => begin({ label }), labels: [label], groups: [], immediates: [] };
      const close = () => endOfPassWriteIndex === undefined || timed({ endOfPassWriteIndex });
      known.set(pass, { ...own, open: own.begin(), close });
      return pass;
    });
    function inPass(name, act) {
      wrap("GPUComputePassEncoder", name, (call, pass, ...given) => {
        if (!known.get(pass)?.open) return call(...given);
        act(known.get(pass), ...given);
      });
    }
    inPass("setPipeline", (pass, pipeline) => Object.assign(pass, { pipeline }));
    inPass("setBindGroup", (pass, index, group, offsets = [], first = 0, length = Infinity) => {
      pass.groups[index] = { group, offsets: [...offsets].slice(first, first + length) };
    });
    inPass("setImmediates", (pass, at, data, first = 0, length = Infinity) => {
      const unit = data.BYTES_PER_ELEMENT ?? 1;
      const bytes = new Uint8Array(data.buffer ?? data, data.byteOffset ?? 0, data.byteLength);
      for (const [offset, byte] of bytes.slice(first * unit, (first + length) * unit).entries()) {
        pass.immediates[at + offset] = byte;
      }
    });
    inPass("pushDebugGroup", (pass, label) => pass.labels.push(label));
    inPass("popDebugGroup", (pass) => (pass.labels.length > 1 ? pass.labels.pop() : pass.open.popDebugGroup()));
    inPass("insertDebugMarker", () => {});
    inPass("end", (pass) => {
      for (const label of pass.labels.slice(1)) pass.open.pushDebugGroup(label);
      pass.open.end();
      pass.open = null;
      pass.close();
    });
    function dispatched(pass, counts, dispatch) {
      pass.open.end();
      record(pass, counts, dispatch);
      pass.open = pass.begin();
    }
    inPass("dispatchWorkgroups", (pass, x, y = 1, z = 1) => {
      dispatched(pass, { workgroups: [x, y, z].map(Math.trunc) }, (own) => own.dispatchWorkgroups(x, y, z));
    });
    inPass("dispatchWorkgroupsIndirect", (pass, buffer, offset) => {
      const indirect = { buffer, offset, size: 12 };
      dispatched(pass, { indirect }, (own) => own.dispatchWorkgroupsIndirect(buffer, offset));
    });

    wrap("GPUQueue", "submit", (submit, _, given) => {
      const all = [...given];
      submit(all);
      for (const commands of all) {
        if (known.get(commands)) submitted(known.get(commands));
        known.delete(commands);
      }
    });
    // An app may end as soon as it has its answer, so it waits for the recorder too.
    const afterDraining = (call, _, ...given) => Promise.all([call(...given), drained]).then(([result]) => result);
    wrap("GPUBuffer", "mapAsync", afterDraining);
    wrap("GPUQueue", "onSubmittedWorkDone", afterDraining);
    wrap("GPUDevice", "destroy", (destroy) => (waitingBytes ? void drained.then(() => destroy()) : destroy()));
    wrap("GPUDevice", "popErrorScope", async (pop) => {
      const error = await pop();
      if (error) emit({ type: "error", message: error.message, caught: true });
      return error;
    });
  }

  function deviceOf(device) {
    if (!known.has(device)) {
      const facts = { id: newId(), native: device, marker: /** @type {any} */ (null) };
      known.set(device, facts);
      facts.marker = newBuffer(facts, 4, COPY_SRC | COPY_DST);
      device.queue.writeBuffer(facts.marker, 0, Uint32Array.of(RAN));
      const { vendor, architecture, description, isFallbackAdapter = false } = device.adapterInfo ?? {};
      const name = description || [vendor, architecture].filter(Boolean).join(" ");
      const host = scope.navigator?.userAgent ?? "Node.js";
      emit({ type: "device", id: facts.id, api: "webgpu", name, host, software: isFallbackAdapter });
      device.addEventListener("uncapturederror", ({ error }) => {
        emit({ type: "error", message: error.message, caught: false });
      });
    }
    return known.get(device);
  }

  function newBuffer(device, size, usage, label = "wgpulab") {
    return unwrapped.createBuffer.call(device.native, { label, size, usage });
  }

  /** Lists the binding numbers that a shader may write. A NaN stands for one that is not spelled as a number. */
  function writableBindings(code) {
    const declarations = String(code)
      .replace(/\/\/.*/g, "")
      .split(";");
    return declarations
      .filter((x) => x.includes("read_write"))
      .map((x) => {
        return x.includes("*/") ? NaN : Number(x.match(/@binding\s*\(\s*(\d+)[ui]?\s*\)/)?.[1]);
      });
  }

  /** Encodes one dispatch in a pass of its own, between copies of its buffers. */
  function record(pass, { workgroups = /** @type {any} */ (null), indirect = /** @type {any} */ (null) }, dispatch) {
    function run() {
      const own = pass.begin();
      if (pass.pipeline) own.setPipeline(pass.pipeline);
      pass.groups.forEach(({ group, offsets }, index) => void own.setBindGroup(index, group, offsets));
      if (pass.immediates.length) own.setImmediates(0, Uint8Array.from(pass.immediates));
      dispatch(own);
      own.end();
    }
    const encoder = known.get(pass.encoder);
    const { label, shader, entryPoint = null, constants = {} } = known.get(pass.pipeline) ?? {};
    const labels = [pass.pipeline?.label, label, shader?.label, ...pass.labels.toReversed(), entryPoint].filter(
      Boolean,
    );
    const number = encoded++;
    if (number < start || number >= stop || !labels.join("\n").toLowerCase().includes(wanted.toLowerCase())) {
      encoder.filtered++;
      return run();
    }
    const ranges = pass.groups.flatMap(({ group, offsets }, index) =>
      (known.get(group) ?? []).map((x) => ({ ...x, group: index, offset: x.offset + (offsets[x.dynamic] ?? 0) })),
    );
    const mayChange = ({ buffer, binding }) =>
      buffer.usage & STORAGE && shader?.writable.some((x) => x === binding || Number.isNaN(x));
    const bytes = ranges.reduce((sum, x) => sum + x.size * (mayChange(x) ? 2 : 1), 4);
    const header = {
      type: "dispatch",
      id: newId(),
      device: encoder.device.id,
      number,
      label: String(labels[0] ?? ""),
      entry_point: entryPoint,
      constants,
      workgroups,
      immediates: Array.from(pass.immediates, (byte) => byte ?? 0),
      bindings: ranges.map(({ group, binding, buffer, offset, size }) => {
        return { group, binding, buffer: known.get(buffer).id, offset, size };
      }),
    };
    let leftOut = "";
    if (!shader || (indirect && !known.has(indirect.buffer))) {
      leftOut = "It has no pipeline, or uses objects that were made before the recorder was loaded.";
    } else if (Math.max(storedBytes, waitingBytes) + bytes > maxBytes) {
      leftOut = `Its buffers would take the recording past its limit of ${maxBytes.toLocaleString("en")} bytes.`;
    }
    if (leftOut) {
      encoder.dispatches.push({ header, shader, leftOut });
      return run();
    }
    function copy({ buffer, offset, size }) {
      const length = Math.max(Math.min(size + 3, buffer.size - offset), 0);
      const target = newBuffer(encoder.device, length - (length % 4), MAP_READ | COPY_DST);
      unwrapped.copyBufferToBuffer.call(pass.encoder, buffer, offset, target, 0, target.size);
      return target;
    }
    waitingBytes += bytes;
    // Commands that are invalid never run, and leave zeros in the copies. The marker tells those from real zeros.
    encoder.marker ??= copy({ buffer: encoder.device.marker, offset: 0, size: 4 });
    const [before, counts] = [ranges.map(copy), indirect && copy(indirect)];
    run();
    const after = ranges.map((x) => (mayChange(x) ? copy(x) : null));
    encoder.dispatches.push({ header, shader, before, after, counts, bytes });
  }

  function submitted({ dispatches, filtered, marker }) {
    if (filtered) emit({ type: "filtered", count: filtered, next: encoded });
    for (const { header, shader } of dispatches) {
      if (shader && !shader.id) {
        shader.id = newId();
        emit({ type: "shader", id: shader.id, code: String(shader.code) });
      }
      emit({ ...header, shader: shader?.id ?? null });
    }
    const copies = [marker, ...dispatches.flatMap((x) => [x.before, x.after, x.counts].flat())].filter(Boolean);
    const mapped = Promise.allSettled(copies.map((each) => unwrapped.mapAsync.call(each, MAP_READ)));
    drained = drained.then(async () => {
      const failure = (await mapped).find((each) => each.status === "rejected");
      const hasRun = !failure && marker && new Uint32Array(marker.getMappedRange())[0] === RAN;
      for (const { header, leftOut, before, after, counts, bytes = 0 } of dispatches) {
        const result = { type: "result", id: header.id };
        if (leftOut || failure) {
          emit({ ...result, left_out: leftOut ?? `Its buffers could not be read: ${failure?.reason?.message}` });
        } else if (hasRun) {
          const workgroups = counts && [...new Uint32Array(counts.getMappedRange())];
          const ids = { before: await Promise.all(before.map(store)), after: await Promise.all(after.map(store)) };
          emit({ ...result, ...ids, workgroups });
        } else {
          emit({ ...result, invalid: true });
        }
        waitingBytes -= bytes;
      }
      for (const each of copies) each.destroy();
    });
  }

  /** Sends a copy's bytes unless equal ones were sent before, and gives their hash. */
  async function store(copy) {
    if (!copy) return null;
    const data = new Uint8Array(copy.getMappedRange());
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", data));
    const id = Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
    if (!stored.has(id)) {
      stored.add(id);
      storedBytes += data.length;
      emit({ type: "data", id }, data);
    }
    return id;
  }

  /** Gives the function that takes each record where no wgpulab is listening. A worker passes them to its page. */
  function keepForDownload() {
    const channel = new BroadcastChannel("wgpulab-recorder");
    if (!scope.document) return (record, type) => channel.postMessage([record, type]);
    const parts = [new Blob([utf8("WGPUCAP\n"), framed({ type: "start", format_version: 1 })])];
    const button = document.createElement("button");
    button.style.cssText = "position:fixed;right:8px;bottom:8px;z-index:2147483647;padding:12px;font:16px sans-serif";
    async function file() {
      await drained;
      return new Blob([...parts, framed({ type: "end" })], { type: "application/octet-stream" });
    }
    button.onclick = async () => {
      const href = URL.createObjectURL(await file());
      Object.assign(document.createElement("a"), { href, download: "run.wgpucap" }).click();
    };
    let count = 0;
    function keep(record, type) {
      parts.push(new Blob([record]));
      if (type !== "result") return;
      button.textContent = `Download ${(++count).toLocaleString("en")} dispatches, with this page's data`;
      if (!button.isConnected) document.documentElement.append(button);
    }
    channel.onmessage = ({ data }) => keep(data[0], data[1]);
    scope.wgpulabRecorder = { file };
    return keep;
  }

  scope.wgpulabRecorder = { ...scope.wgpulabRecorder, install, drained: () => drained };
  if (scope.GPUDevice) install(scope);
})();
