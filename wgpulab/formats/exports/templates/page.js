// A saved page has no Python, so it carries the error model's numbers for its case, and compares with those.
import { Runner, ShaderError } from "../../../runtime/web/runner.js";

/**
 * @typedef {{ buffer: number, end: number, kind: string, bits: 8 | 16 | 32 | 64, fraction: number }} Layout
 * @typedef {Layout & { want: string, recorded: string, poison: string, range: string[], budget: string }} Output
 * @typedef {{ exact: number, close: number, wrong: number, asSaved: number, overrun: number }} Tally
 */

const MOST_LINES = 20;
const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const job = JSON.parse(byId("job").textContent ?? "");
const editors = [...document.querySelectorAll("textarea")];
const decode = (/** @type {string | number} */ text) =>
  Uint8Array.from(atob(String(text)), (letter) => letter.charCodeAt(0));

/**
 * Elements are compared as BigInt bit patterns, so that 64-bit values and subnormals stay whole.
 * @param {Output} output @param {Uint8Array<ArrayBuffer>} raw @param {Tally} tally @param {string[]} lines
 */
function judge(output, raw, tally, lines) {
  const Words = { 8: Uint8Array, 16: Uint16Array, 32: Uint32Array, 64: BigUint64Array }[output.bits];
  const words = (/** @type {Uint8Array<ArrayBuffer>} */ bytes) => [...new Words(bytes.buffer)].map(BigInt);
  const [want, recorded, poison, low, high] = [output.want, output.recorded, output.poison, ...output.range]
    .map(decode)
    .map(words);
  const got = words(raw);
  const sign = 1n << BigInt(output.bits - 1);
  const isNan = (/** @type {bigint} */ bits) =>
    output.kind === "float" && bits % sign > sign - (1n << BigInt(output.fraction));
  const same = (/** @type {bigint} */ a, /** @type {bigint} */ b) => a === b || (isNan(a) && isNan(b));
  const key = (/** @type {bigint} */ bits) =>
    bits < sign ? bits : ({ float: sign - 1n - bits, int: bits - 2n * sign }[output.kind] ?? bits);
  const hex = (/** @type {bigint} */ bits) => `0x${bits.toString(16).padStart(output.bits / 4, "0")}`;
  const value = (/** @type {bigint} */ bits) => {
    const [fraction, magnitude] = [2 ** output.fraction, Number(bits % sign)];
    const [exponent, bias] = [Math.floor(magnitude / fraction), 2 ** (output.bits - output.fraction - 2) - 1];
    const size = ((magnitude % fraction) / fraction + Math.sign(exponent)) * 2 ** (Math.max(exponent, 1) - bias);
    return bits < sign ? size : -size;
  };
  const inRange = want.map(
    (wanted, at) => !isNan(got[at]) && !isNan(wanted) && key(low[at]) <= key(got[at]) && key(got[at]) <= key(high[at]),
  );
  const shares = [...new Float64Array(decode(output.budget).buffer)].map((budget, at) =>
    inRange[at] ? Math.abs(value(got[at]) - value(want[at])) / budget : Number.NaN,
  );
  const counted = shares.filter(Number.isFinite);
  const isOverBudget = counted.reduce((sum, share) => sum + share ** 2, 0) > counted.length;
  for (const [at, wanted] of want.entries()) {
    const inBound = inRange[at] && !(isOverBudget && shares[at] > 1);
    const isUnwritten = got[at] === poison[at];
    const verdict = isUnwritten ? "wrong" : same(got[at], wanted) ? "exact" : inBound ? "close" : "wrong";
    tally[verdict] += 1;
    tally.asSaved += Number(same(got[at], recorded[at]));
    if (verdict === "wrong" && lines.length < MOST_LINES) {
      lines.push(`element ${at}: expected ${hex(wanted)}, ${isUnwritten ? "never written" : `got ${hex(got[at])}`}`);
    }
  }
  tally.overrun += raw.slice(output.end).filter((byte) => byte !== job.guard).length;
}

/** @param {Uint8Array<ArrayBuffer>[]} outputs */
function show(outputs) {
  const tally = { exact: 0, close: 0, wrong: 0, asSaved: 0, overrun: 0 };
  /** @type {string[]} */
  const lines = [];
  for (const [at, raw] of outputs.entries()) judge(job.outputs[at], raw, tally, lines);
  const verdict = tally.wrong || tally.overrun ? "mismatch" : tally.close ? "close" : "exact";
  const overrun = tally.overrun ? ` It wrote ${tally.overrun} bytes past the end.` : "";
  const asSaved = `${tally.asSaved} of ${tally.wrong + tally.close + tally.exact} elements are as they were when saved.`;
  // Right values do not undo what the simulator found, or did not get to, when the page was saved.
  const isHeld = job.unsettled && verdict !== "mismatch";
  const counts = `: ${tally.wrong} outside the error bound, ${tally.close} close, ${tally.exact} exact.${overrun}`;
  const badge = Object.assign(document.createElement("b"), { className: isHeld ? job.verdict : verdict });
  badge.textContent = badge.className;
  byId("verdict").replaceChildren(badge, isHeld ? ` when saved (${job.unsettled}). Its values here` : "", counts);
  byId("details").textContent = [asSaved, ...lines, ...job.caveats].join("\n");
}

async function run() {
  byId("verdict").textContent = "Running…";
  byId("details").textContent = "";
  let runner;
  try {
    runner = await Runner.open(navigator.gpu);
    const { vendor, architecture, isFallbackAdapter } = runner.description.info;
    byId("adapter").textContent = `On ${vendor} ${architecture}${isFallbackAdapter ? " (software adapter)" : ""}.`;
    show(
      await runner.run(
        { ...job, passes: editors.map(({ value }, at) => ({ ...job.passes[at], source: value })) },
        decode,
      ),
    );
  } catch (error) {
    const place = error instanceof ShaderError && error.line ? `, at line ${error.line}, column ${error.column}` : "";
    const head = error instanceof ShaderError ? `The shader does not compile${place}: ` : "";
    byId("verdict").textContent = `Could not run. ${head}${/** @type {Error} */ (error).message}`;
    if (error instanceof ShaderError && error.line && editors.length === 1)
      byId("details").textContent = `line ${error.line}  ${editors[0].value.split("\n")[error.line - 1]?.trim()}`;
  } finally {
    runner?.device.destroy();
  }
}

for (const editor of editors) {
  editor.oninput = () => {
    const numbers = editor.value.split("\n").map((_, at) => at + 1);
    /** @type {Element} */ (editor.previousElementSibling).textContent = `${numbers.join("\n")}\n `;
  };
}
byId("run").onclick = run;
byId("run").removeAttribute("disabled");
run();
