{# For kernels that compute in plain floats first, and start again with more care if a value was tiny or huge. #}
#import lib/real.wgsl
var<private> least_size: u32 = 0xffffffffu;
var<private> most_size: u32 = 0u;

fn forget_sizes() {
    least_size = 0xffffffffu;
    most_size = 0u;
}

fn watch(value: Real) {
    let size = (high_word(value) << 1u) | min(low_word(value), 1u);
    least_size = min(least_size, size - 1u);  // zero wraps round, and is left out
    most_size = max(most_size, size);
}

fn watch_vec4(v4: vec4<Real>) {
    watch(v4.x); watch(v4.y); watch(v4.z); watch(v4.w);
}

// Whether this thread has watched a value other than zero with an exponent field below this one.
fn saw_field_below(field: i32) -> bool { return least_size < (u32(field) << (FIELD_SHIFT + 1u)); }
fn saw_field_from(field: i32) -> bool { return most_size >= (u32(field) << (FIELD_SHIFT + 1u)); }
