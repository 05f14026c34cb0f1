{# An atomic binding works on bit patterns; NAME_decode and NAME_encode convert them. #}
{% import "bindings/packing.wgsl" as packing %}
{% set Word = "i32" if T.name == "int32" else "u32" %}
@group(0) @binding({{ slot }}) var<storage, read_write> {{ name }}_words: array<atomic<{{ Word }}>>;
{% if T.bits == 32 %}
fn {{ name }}_atomic_load(i: u32) -> u32 { return bitcast<u32>(atomicLoad(&{{ name }}_words[i])); }
fn {{ name }}_atomic_store(i: u32, bits: u32) { atomicStore(&{{ name }}_words[i], bitcast<{{ Word }}>(bits)); }

// May fail spuriously: call it in a loop.
fn {{ name }}_compare_exchange(i: u32, expected: u32, bits: u32) -> bool {
    return atomicCompareExchangeWeak(&{{ name }}_words[i], bitcast<{{ Word }}>(expected), bitcast<{{ Word }}>(bits)).exchanged;
}

  {% for step in ("add", "max", "min", "or") if not T.is_float %}
fn {{ name }}_atomic_{{ step }}(i: u32, value: {{ Word }}) -> {{ Word }} { return atomic{{ step | title }}(&{{ name }}_words[i], value); }
  {% endfor %}
{% elif T.bits < 32 %}
fn {{ name }}_atomic_load(i: u32) -> u32 { return {{ packing.extract(T, "atomicLoad(&%s_words[i / %du])" % (name, T.per_word)) }}; }

// Fails when a neighbour in the same word changes too: call it in a loop.
fn {{ name }}_compare_exchange(i: u32, expected: u32, bits: u32) -> bool {
    let at = i / {{ T.per_word }}u;
    let shift = {{ packing.shift(T) }};
    let mask = {{ (2 ** T.bits - 1) | bits(T) }};
    let others = atomicLoad(&{{ name }}_words[at]) & ~(mask << shift);
    let before = others | ((expected & mask) << shift);
    return atomicCompareExchangeWeak(&{{ name }}_words[at], before, others | ((bits & mask) << shift)).exchanged;
}

fn {{ name }}_atomic_store(i: u32, bits: u32) {
    while !{{ name }}_compare_exchange(i, {{ name }}_atomic_load(i), bits) {}
}
{% else %}
// WebGPU has no 64-bit atomics: each word is read and written alone.
fn {{ name }}_atomic_load(i: u32) -> vec2<u32> {
    return vec2(atomicLoad(&{{ name }}_words[2u * i]), atomicLoad(&{{ name }}_words[2u * i + 1u]));
}

fn {{ name }}_atomic_store(i: u32, bits: vec2<u32>) {
    atomicStore(&{{ name }}_words[2u * i], bits.x);
    atomicStore(&{{ name }}_words[2u * i + 1u], bits.y);
}
  {% if not T.is_float %}

// Whoever wraps the low word adds the carry, so the total is right once every thread is done.
fn {{ name }}_atomic_add(i: u32, value: vec2<u32>) {
    let low = atomicAdd(&{{ name }}_words[2u * i], value.x) + value.x;
    atomicAdd(&{{ name }}_words[2u * i + 1u], value.y + u32(low < value.x));
}
  {% endif %}
{% endif %}
