"""The rules that browsers enforce. tests/browser holds them to Chrome's compiler."""

import pytest
from rule_cases import REFUSED, VALID, source_of

from wgpulab import wgsl
from wgpulab.wgsl.rules import violations


def described(source):
    module = wgsl.read(source)
    found = violations(module, module.entry_point())
    return [each.describe(lambda offset: f"line {module.source.position(offset)[0]}") for each in found]


@pytest.mark.parametrize(("declarations", "body", "words"), REFUSED)
def test_a_broken_rule_is_named(declarations, body, words):
    (message,) = described(source_of(declarations, body))
    assert words in message


@pytest.mark.parametrize(("declarations", "body"), VALID)
def test_its_honest_twin_is_not(declarations, body):
    assert described(source_of(declarations, body)) == []


def test_the_chain_leads_from_the_value_to_the_barrier_and_is_told_once():
    source = """fn wait(n: u32) {
        if n > 3u {
            return;
        }
        workgroupBarrier();
        workgroupBarrier();
    }
    @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {
        let row = t / 8u;
        wait(row);
    }"""
    assert described(source) == [
        "`workgroupBarrier` must be reached together by every thread of a workgroup: `t` differs between threads "
        "(line 8); `row` depends on that (line 9); `wait` gets it as `n` (line 10); it decides the `if` (line 2); only "
        "some threads `return` (line 3). Let the spare threads run on, and guard their loads and stores with an `if` "
        "in place of the `return`."
    ]


def test_an_overrides_default_only_counts_for_a_pipeline_that_uses_it():
    source = source_of("override N = 0u;", "y[0] = t / N;")
    assert not violations(wgsl.read(source)) and "divides by zero" in described(source)[0]
    assert not described(source_of("override N = 0u; fn unused(t: u32) -> u32 { return t / N; }", ""))
