// Runs a Job (program/job.py) on the WebGPU of Node, of a headless browser, of a notebook's tab or of a saved page.
// It imports nothing, so that a saved page can hold it as it is. It moves bytes, and judges nothing.

/**
 * @typedef {string | number} Bytes Base64, or a position among a message's blobs.
 * @typedef {{ group: number, binding: number, kind: string, size: number | null, bytes?: Bytes, buffer: number }} Slot
 * @typedef {{ source: string, entry: string, grid: [number, number, number], slots: Slot[], immediateSize: number }} Pass
 * @typedef {{ size: number, head: Bytes, padding: number }} Allocation
 * @typedef {{ buffers: Allocation[], passes: Pass[], order: number[], outputs: { buffer: number }[] }} Job
 * @typedef {(bytes: Bytes) => Uint8Array<ArrayBuffer>} Decode
 * @typedef {{ pipeline: GPUComputePipeline, layouts: GPUBindGroupLayout[] }} Compiled
 * @typedef {{ pipeline: GPUComputePipeline, groups: GPUBindGroup[], immediates?: Uint8Array, grid: Pass["grid"] }} Command
 */

const FEATURES = /subgroup|^shader-f16$|^timestamp-query$/;
const CACHED_PIPELINES = 512;
const BATCH_COMMANDS = 4096;
const SAMPLE_SECONDS = 0.01;
const MOST_RUNS_PER_SAMPLE = 32;

export class ShaderError extends Error {
  /** @param {string} message @param {string} source @param {number} line @param {number} column */
  constructor(message, source, line = 0, column = 0) {
    super(message);
    this.source = source;
    this.line = line;
    this.column = column;
  }
}

/** @param {unknown} error */
const messageOf = (error) => /** @type {Error} */ (error)?.message ?? String(error);

/** The values of a platform object, whose properties are getters on its prototype. @param {any} object */
function valuesOf(object) {
  /** @type {Record<string, any>} */
  const values = {};
  for (const name in object) if (/string|number|boolean/.test(typeof object[name])) values[name] = object[name];
  return values;
}

export class Runner {
  /** @param {GPU | undefined} gpu */
  static async open(gpu) {
    const adapter = await gpu?.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new Error(gpu ? "WebGPU offers no adapter here." : "WebGPU is not available here.");
    const requiredFeatures = /** @type {GPUFeatureName[]} */ ([...adapter.features].filter((x) => FEATURES.test(x)));
    const limits = Object.entries(valuesOf(adapter.limits)).filter(([name]) =>
      /^max(Comp|Stor|Unif|Buf|Bind|Imm)/.test(name),
    );
    const device = await adapter.requestDevice({ requiredFeatures, requiredLimits: Object.fromEntries(limits) });
    return new Runner(adapter, device);
  }

  /** @param {GPUAdapter} adapter @param {GPUDevice} device */
  constructor(adapter, device) {
    this.device = device;
    const matrices = Array.from(/** @type {any} */ (adapter.info).subgroupMatrixConfigs ?? [], valuesOf);
    this.description = {
      info: valuesOf(adapter.info),
      features: [...device.features],
      limits: valuesOf(device.limits),
      matrices,
    };
    /** @type {Map<string, Compiled>} */
    this.pipelines = new Map();
    this.isLost = false;
    device.lost.then(() => {
      this.isLost = true;
    });
  }

  /** @param {string} code */
  async compile(code) {
    this.device.pushErrorScope("validation");
    const module = this.device.createShaderModule({ code });
    const [{ messages }, refusal] = await Promise.all([module.getCompilationInfo(), this.device.popErrorScope()]);
    const error = messages.find(({ type }) => type === "error");
    if (error) throw new ShaderError(error.message, code, error.lineNum, error.linePos);
    if (refusal) throw new ShaderError(refusal.message, code);
    return module;
  }

  /** The output buffers' bytes, whole. @param {Job} job @param {Decode} decode */
  run(job, decode) {
    return this.#loaded(job, decode, async ({ commands, buffers, make }) => {
      for (const batch of batches(commands)) await this.#submit(batch);
      const outputs = [];
      for (const { buffer } of job.outputs) outputs.push(await this.#read(buffers[buffer], make));
      return outputs;
    });
  }

  /** The seconds that one run takes, `samples` times over. @param {Job} job @param {Decode} decode @param {number} samples */
  time(job, decode, samples) {
    return this.#loaded(job, decode, async ({ commands, make }) => {
      const querySet = this.device.createQuerySet({ type: "timestamp", count: 2 });
      const resolved = make(16, GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC);
      const secondsFor = async (/** @type {number} */ runs) => {
        let total = 0;
        for (const batch of batches(Array.from({ length: runs }, () => commands).flat())) {
          await this.#submit(batch, { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 });
          const encoder = this.device.createCommandEncoder();
          encoder.resolveQuerySet(querySet, 0, 2, resolved, 0);
          this.device.queue.submit([encoder.finish()]);
          const [start, end] = new BigUint64Array((await this.#read(resolved, make)).buffer);
          total += Number(end - start) / 1e9;
        }
        return total / runs;
      };
      await secondsFor(1); // some drivers compile at the first dispatch
      const runs = Math.max(1, Math.min(MOST_RUNS_PER_SAMPLE, Math.floor(SAMPLE_SECONDS / (await secondsFor(1)))));
      const seconds = [];
      while (seconds.length < samples) seconds.push(await secondsFor(runs));
      querySet.destroy();
      return seconds;
    });
  }

  /**
   * @template Result
   * @param {Job} job @param {Decode} decode
   * @param {(loaded: { commands: Command[], buffers: GPUBuffer[], make: (size: number, usage: number) => GPUBuffer }) => Promise<Result>} use
   */
  async #loaded(job, decode, use) {
    const { device } = this;
    const compiled = await this.prepare(job);
    /** @type {GPUBuffer[]} */
    const owned = [];
    const make = (/** @type {number} */ size, /** @type {number} */ usage) => {
      const buffer = device.createBuffer({ size, usage });
      owned.push(buffer);
      return buffer;
    };
    const holding = (/** @type {Uint8Array<ArrayBuffer>} */ bytes, /** @type {number} */ usage) => {
      const buffer = make(bytes.length, usage | GPUBufferUsage.COPY_DST);
      device.queue.writeBuffer(buffer, 0, bytes);
      return buffer;
    };
    const load = () => {
      const buffers = job.buffers.map(({ size, head, padding }) => {
        const bytes = new Uint8Array(size).fill(padding);
        bytes.set(decode(head));
        return holding(bytes, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC);
      });
      const bound = job.passes.map(({ slots, grid }, at) => {
        const { pipeline, layouts } = compiled[at];
        const groups = layouts.map((layout, group) => {
          const entries = inGroup(slots, group).map(({ binding, bytes, buffer, size }) => {
            const held = bytes === undefined ? buffers[buffer] : holding(decode(bytes), GPUBufferUsage.UNIFORM);
            return { binding, resource: { buffer: held, size: size ?? held.size } };
          });
          return device.createBindGroup({ layout, entries });
        });
        return { pipeline, groups, grid, immediates: immediatesOf(slots, decode) };
      });
      return { commands: job.order.map((at) => bound[at]), buffers, make };
    };
    device.pushErrorScope("validation");
    device.pushErrorScope("out-of-memory");
    const [outcome] = await Promise.allSettled([(async () => use(load()))()]);
    const errors = [await device.popErrorScope(), await device.popErrorScope()];
    for (const buffer of owned) buffer.destroy();
    // The device's own error is the cause of anything that was thrown after it.
    for (const error of errors) if (error) throw new Error(error.message);
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  /** Each pass's pipeline, which is kept for later runs. @param {Job} job */
  async prepare(job) {
    const compiled = [];
    for (const pass of job.passes) compiled.push(await this.#pipeline(pass));
    return compiled;
  }

  /** @param {Pass} pass */
  async #pipeline({ source, entry, slots, immediateSize }) {
    const key = JSON.stringify([entry, immediateSize, slots.map((x) => [x.group, x.binding, x.kind])]) + source;
    const known = this.pipelines.get(key);
    if (known) return known;
    const { device } = this;
    const module = await this.compile(source);
    device.pushErrorScope("validation");
    // Explicit layouts, since "auto" rejects a binding that the shader does not use.
    const layouts = Array.from({ length: Math.max(-1, ...slots.map(({ group }) => group)) + 1 }, (_, group) => {
      const entries = inGroup(slots, group).map(({ binding, kind }) => {
        return {
          binding,
          visibility: GPUShaderStage.COMPUTE,
          buffer: { type: /** @type {GPUBufferBindingType} */ (kind) },
        };
      });
      return device.createBindGroupLayout({ entries });
    });
    const layout = device.createPipelineLayout({
      bindGroupLayouts: layouts,
      ...(immediateSize ? { immediateSize } : {}),
    });
    const refusal = await device.popErrorScope();
    if (refusal) throw new ShaderError(refusal.message, source);
    const pipeline = await device
      .createComputePipelineAsync({ layout, compute: { module, entryPoint: entry } })
      .catch((error) => {
        throw this.isLost ? error : new ShaderError(messageOf(error), source);
      });
    if (this.pipelines.size >= CACHED_PIPELINES) this.pipelines.delete([...this.pipelines.keys()][0]);
    this.pipelines.set(key, { pipeline, layouts });
    return { pipeline, layouts };
  }

  /** @param {Command[]} batch @param {GPUComputePassTimestampWrites} [timestampWrites] */
  #submit(batch, timestampWrites) {
    const encoder = this.device.createCommandEncoder();
    const compute = encoder.beginComputePass(timestampWrites ? { timestampWrites } : {});
    for (const { pipeline, groups, immediates, grid } of batch.filter(({ grid }) => !grid.includes(0))) {
      compute.setPipeline(pipeline);
      for (const [at, group] of groups.entries()) compute.setBindGroup(at, group);
      if (immediates) /** @type {any} */ (compute).setImmediates(0, immediates);
      compute.dispatchWorkgroups(...grid);
    }
    compute.end();
    this.device.queue.submit([encoder.finish()]);
    return this.device.queue.onSubmittedWorkDone();
  }

  /** @param {GPUBuffer} buffer @param {(size: number, usage: number) => GPUBuffer} make */
  async #read(buffer, make) {
    const staging = make(buffer.size, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, staging, 0, buffer.size);
    this.device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ);
    const bytes = new Uint8Array(staging.getMappedRange().slice(0));
    staging.destroy();
    return bytes;
  }
}

/** @param {Slot[]} slots @param {number} group */
const inGroup = (slots, group) => slots.filter((slot) => slot.group === group && slot.kind !== "immediate");

/** @param {Slot[]} slots @param {Decode} decode */
function immediatesOf(slots, decode) {
  const bytes = slots.find(({ kind }) => kind === "immediate")?.bytes;
  return bytes === undefined ? undefined : decode(bytes);
}

/** A driver holds each command until it has run, so a long loop goes in parts. @param {Command[]} commands */
function* batches(commands) {
  for (let start = 0; start < commands.length; start += BATCH_COMMANDS)
    yield commands.slice(start, start + BATCH_COMMANDS);
}

/** Answers the requests of messages.py. It opens a device at the first, and another if that one is lost. */
export class Responder {
  /** @param {GPU | undefined} gpu */
  constructor(gpu) {
    this.gpu = gpu;
    /** @type {Runner | undefined} */
    this.runner = undefined;
  }

  /** @param {Uint8Array<ArrayBuffer>} message */
  async answer(message) {
    const length = new DataView(message.buffer, message.byteOffset).getUint32(0, true);
    const { action, source, job, samples, sizes } = JSON.parse(
      new TextDecoder().decode(message.subarray(4, 4 + length)),
    );
    let end = 4 + length;
    const blobs = sizes.map((/** @type {number} */ size) => {
      end += size;
      return message.subarray(end - size, end);
    });
    /** @type {Decode} */
    const decode = (at) => blobs[at];
    try {
      if (!this.runner || this.runner.isLost) this.runner = await Runner.open(this.gpu);
      if (action === "run") return framed({}, await this.runner.run(job, decode));
      if (action === "time") return framed({ seconds: await this.runner.time(job, decode, samples) });
      if (action === "prepare") await this.runner.prepare(job);
      if (action === "compile") await this.runner.compile(source);
      return framed(action === "describe" ? this.runner.description : {});
    } catch (error) {
      const place =
        error instanceof ShaderError ? { source: error.source, line: error.line, column: error.column } : {};
      return framed({ error: messageOf(error), ...place });
    }
  }
}

/** @param {object} header @param {Uint8Array<ArrayBuffer>[]} blobs */
function framed(header, blobs = []) {
  const text = new TextEncoder().encode(JSON.stringify({ ...header, sizes: blobs.map(({ length }) => length) }));
  return new Blob([new Uint32Array([text.length]), text, ...blobs]);
}
