"""What browsers need: shaders that their compiler takes, and plans that fit WebGPU's baseline limits."""

import functools
import http.server
import threading
from contextlib import suppress

import doubtful_wgsl
import pytest
import rule_cases
from browser import chromium_page
from checking import IN_PIECES, layouts

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.check.arguments import make_case
from wgpulab.debug.cliffs import cliffs_of
from wgpulab.ops import OPS
from wgpulab.program import Capabilities
from wgpulab.wgsl.rules import violations

MOST_STORAGE_BUFFERS = 8
# A device that asks for no limits has the baseline's, and its pipelines are checked against them.
COMPILE = """async (shaders) => {
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });
  const errors = {};
  for (const [name, code, isBaseline] of shaders) {
    device.pushErrorScope("validation");
    const module = device.createShaderModule({ code });
    if (isBaseline) device.createComputePipeline({ layout: "auto", compute: { module } });
    const error = await device.popErrorScope();
    if (error) errors[name] = error.message.slice(0, 400);
  }
  return errors;
}"""


def dispatches(case, capabilities, variant):
    _, plan = OPS[case.op].plan(case.node, capabilities, variant)
    yield from plan.dispatches
    while plan.resume:
        plan = plan.resume([1] * sum(each.size for each in plan.outputs))
        yield from plan.dispatches


@functools.cache
def shaders():
    """Each different shader, with a case that renders it and whether it is a default at the baseline."""
    found = {}
    for op in wl.ops():
        for dtype in op.dtypes:
            is_usual = dtype == ("float32" if "float32" in op.dtypes else op.dtypes[0])
            lines = layouts(op, dtype) + [f"{op} shape={shape}" for shape in cliffs_of(OPS[op]).values()] * is_usual
            lines += [line for line in IN_PIECES if line.split()[0] == op] * is_usual
            for line in lines:
                case = make_case(line, [], {})
                for variant in (None, *op.variants):
                    capabilities = Capabilities(subgroups=variant is not None, float64=True)
                    with suppress(*[wl.Error] * (variant is not None)):
                        for each in dispatches(case, capabilities, variant):
                            assert len(each.bindings) <= MOST_STORAGE_BUFFERS or variant, line
                            if not each.shader.uses_float64:
                                name = f"{line} variant={variant}: {each.template}"
                                found.setdefault(each.shader.source, (name, variant is None and is_usual))
    return found


@pytest.fixture
def page_with_webgpu(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        chromium_page("--enable-unsafe-webgpu") as page,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://localhost:{server.server_port}/")
        yield page
        server.shutdown()


@pytest.mark.slow
def test_every_shader_compiles_in_chromium_and_the_defaults_fit_its_baseline(page_with_webgpu):
    listed = []
    for source, (name, is_baseline) in shaders().items():
        module = wgsl.Module(source)
        assert not (violations(module) if is_baseline else module.reasons), name
        listed.append((name, source, is_baseline))
    broken = ("broken", "@compute @workgroup_size(512) fn main() {}", True)
    errors = page_with_webgpu.evaluate(COMPILE, [list(each) for each in (*listed, broken)])
    assert errors.pop("broken") and errors == {}


def is_refused(source):
    try:
        return bool(violations(wgsl.Module(source)))
    except wl.Error:
        return True


@pytest.mark.slow
def test_the_front_end_refuses_just_what_chromium_does(page_with_webgpu):
    written = [rule_cases.source_of(*each[:2]) for each in (*rule_cases.REFUSED, *rule_cases.VALID)]
    sources = [*written, *map(doubtful_wgsl.shader, range(800))]
    errors = page_with_webgpu.evaluate(COMPILE, [[each, each, False] for each in sources])
    assert 0.3 < len(errors) / len(sources) < 0.7
    assert [(each, errors.get(each)) for each in sources if is_refused(each) != (each in errors)] == []
