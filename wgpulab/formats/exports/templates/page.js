const byId = (id) => document.getElementById(id);
const job = JSON.parse(byId("job").textContent);
const decode = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const editors = job.passes.map(({ source }, at) =>
  byId("shaders").appendChild(Object.assign(document.createElement("textarea"), { value: source, spellcheck: false, ariaLabel: `pass ${at + 1}` })),
);

function filledBuffer(device, bytes, usage) {
  const buffer = device.createBuffer({ size: bytes.length, usage: usage | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, bytes);
  return buffer;
}

async function bindPass(device, buffers, { entry, grid, slots }, code) {
  const module = device.createShaderModule({ code });
  const error = (await module.getCompilationInfo()).messages.find(({ type }) => type === "error");
  if (error) throw new Error(`The shader does not compile, at line ${error.lineNum}, column ${error.linePos}: ${error.message}`);
  const groups = Array.from({ length: Math.max(-1, ...slots.map(({ group }) => group)) + 1 }, (_, at) => slots.filter(({ group }) => group === at));
  const layouts = groups.map((group) =>
    device.createBindGroupLayout({ entries: group.map(({ binding, kind }) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type: kind } })) }),
  );
  const layout = device.createPipelineLayout({ bindGroupLayouts: layouts });
  const pipeline = await device.createComputePipelineAsync({ layout, compute: { module, entryPoint: entry } });
  const bindGroups = groups.map((group, at) => {
    const entries = group.map(({ binding, bytes, buffer, size }) => ({
      binding,
      resource: { buffer: bytes ? filledBuffer(device, decode(bytes), GPUBufferUsage.UNIFORM) : buffers[buffer], size: size ?? undefined },
    }));
    return device.createBindGroup({ layout: layouts[at], entries });
  });
  return { pipeline, bindGroups, grid };
}

async function runJob(device) {
  device.pushErrorScope("validation");
  const buffers = job.buffers.map(({ size, head, padding }) => {
    const bytes = new Uint8Array(size).fill(padding);
    bytes.set(decode(head));
    return filledBuffer(device, bytes, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC);
  });
  const passes = [];
  for (const [at, pass] of job.passes.entries()) passes.push(await bindPass(device, buffers, pass, editors[at].value));
  const encoder = device.createCommandEncoder();
  const compute = encoder.beginComputePass();
  for (const { pipeline, bindGroups, grid } of job.order.map((at) => passes[at])) {
    compute.setPipeline(pipeline);
    bindGroups.forEach((bindGroup, at) => compute.setBindGroup(at, bindGroup));
    compute.dispatchWorkgroups(...grid);
  }
  compute.end();
  const stagings = job.outputs.map(({ buffer }) => {
    const staging = device.createBuffer({ size: buffers[buffer].size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    encoder.copyBufferToBuffer(buffers[buffer], 0, staging, 0, staging.size);
    return staging;
  });
  device.queue.submit([encoder.finish()]);
  const error = await device.popErrorScope();
  if (error) throw new Error(error.message);
  await Promise.all(stagings.map((staging) => staging.mapAsync(GPUMapMode.READ)));
  return stagings.map((staging) => new Uint8Array(staging.getMappedRange()));
}

// Elements are compared as BigInt bit patterns, so that 64-bit values and subnormals stay whole.
function judge(output, raw, tally, lines) {
  const Words = { 8: Uint8Array, 16: Uint16Array, 32: Uint32Array, 64: BigUint64Array }[output.bits];
  const words = (bytes) => Array.from(new Words(bytes.buffer), BigInt);
  const [want, recorded, poison, low, high] = [output.want, output.recorded, output.poison, ...output.range].map((text) => words(decode(text)));
  const got = words(raw);
  const sign = 1n << BigInt(output.bits - 1);
  const isNaN = (bits) => output.kind === "float" && bits % sign > sign - (1n << BigInt(output.fraction));
  const same = (a, b) => a === b || (isNaN(a) && isNaN(b));
  const key = (bits) => (bits < sign ? bits : { float: sign - 1n - bits, int: bits - 2n * sign }[output.kind] ?? bits);
  const hex = (bits) => `0x${bits.toString(16).padStart(output.bits / 4, "0")}`;
  want.forEach((wanted, at) => {
    const inBound = !isNaN(got[at]) && !isNaN(wanted) && key(low[at]) <= key(got[at]) && key(got[at]) <= key(high[at]);
    const verdict = got[at] === poison[at] ? "wrong" : same(got[at], wanted) ? "exact" : inBound ? "close" : "wrong";
    tally[verdict] += 1;
    tally.asSaved += same(got[at], recorded[at]);
    if (verdict === "wrong" && lines.length < 20) lines.push(`element ${at}: expected ${hex(wanted)}, ${got[at] === poison[at] ? "never written" : `got ${hex(got[at])}`}`);
  });
  tally.overrun += raw.slice(output.end).filter((byte) => byte !== job.guard).length;
}

async function run() {
  byId("verdict").textContent = "Running…";
  byId("details").textContent = "";
  try {
    const adapter = await navigator.gpu?.requestAdapter();
    if (!adapter) throw new Error("This browser offers no WebGPU adapter.");
    const { vendor, architecture, isFallbackAdapter } = adapter.info;
    byId("adapter").textContent = `On ${vendor} ${architecture}${isFallbackAdapter ? " (software adapter)" : ""}.`;
    const device = await adapter.requestDevice({ requiredFeatures: ["subgroups", "shader-f16"].filter((name) => adapter.features.has(name)) });
    const tally = { exact: 0, close: 0, wrong: 0, asSaved: 0, overrun: 0 };
    const lines = [];
    (await runJob(device)).forEach((raw, at) => judge(job.outputs[at], raw, tally, lines));
    device.destroy();
    const verdict = tally.wrong || tally.overrun ? "mismatch" : tally.close ? "close" : "exact";
    const overrun = tally.overrun ? ` It wrote ${tally.overrun} bytes past the end.` : "";
    byId("verdict").textContent = `${verdict}: ${tally.wrong} outside the error bound, ${tally.close} close, ${tally.exact} exact.${overrun}`;
    byId("details").textContent = [`${tally.asSaved} of ${tally.wrong + tally.close + tally.exact} elements are as they were when saved.`, ...lines].join("\n");
  } catch (error) {
    byId("verdict").textContent = `Could not run. ${error.message}`;
  }
}

byId("run").onclick = run;
run();
