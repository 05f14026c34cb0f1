{# Plain float arithmetic is right unless an operand is tiny (it or a product is flushed) or huge #}
{# (a product overflows). The fast pass reports such operands, and a wide pass then redoes the work. #}
{% set double = T.name == "float64" %}
const TINY_FIELD = BIAS - {{ 400 if double else 50 }};
const HUGE_FIELD = BIAS + {{ 300 if double else 30 }};
const SAW_TINY = 1u;
const SAW_HUGE = 2u;
var<private> least_size: u32 = 0xffffffffu;
var<private> most_size: u32 = 0u;

fn watch(value: Real) {
    let size = (high_word(value) << 1u) | min(low_word(value), 1u);
    least_size = min(least_size, size - 1u);  // zero wraps round, and is left out
    most_size = max(most_size, size);
}

fn watch_quad(quad: vec4<Real>) {
    watch(quad.x); watch(quad.y); watch(quad.z); watch(quad.w);
}

fn report_range() {
    let tiny = select(0u, SAW_TINY, least_size < (u32(TINY_FIELD) << (FIELD_SHIFT + 1u)));
    let huge = select(0u, SAW_HUGE, most_size >= (u32(HUGE_FIELD) << (FIELD_SHIFT + 1u)));
    if (tiny | huge) != 0u {
        seen_atomic_or(0u, tiny | huge);
    }
}

// Whether the fast pass's result stands, given what it saw.
fn is_sound(result: Real, flags: u32) -> bool {
    let large_enough = flags == SAW_HUGE || exponent_field(result) >= TINY_FIELD;
    return flags != (SAW_TINY | SAW_HUGE) && is_finite(result) && large_enough;
}
