{# Plain float arithmetic is right unless an operand is tiny (it or a product is flushed) or huge #}
#import lib/real.wgsl, lib/sizes.wgsl
{# (a product overflows). The fast pass reports such operands, and a wide pass then redoes the work. #}
{% set double = T.name == "float64" %}
const TINY_FIELD = BIAS - {{ 400 if double else 50 }};
const HUGE_FIELD = BIAS + {{ 300 if double else 30 }};
const SAW_TINY = 1u;
const SAW_HUGE = 2u;

fn report_range() {
    let tiny = select(0u, SAW_TINY, saw_field_below(TINY_FIELD));
    let huge = select(0u, SAW_HUGE, saw_field_from(HUGE_FIELD));
    if (tiny | huge) != 0u {
        seen_atomic_or(0u, tiny | huge);
    }
}

// Whether the fast pass's result stands, given what it saw.
fn is_sound(result: Real, flags: u32) -> bool {
    let large_enough = flags == SAW_HUGE || exponent_field(result) >= TINY_FIELD;
    return flags != (SAW_TINY | SAW_HUGE) && is_finite(result) && large_enough;
}
