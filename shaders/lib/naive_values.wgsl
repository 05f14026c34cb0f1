{% if T.bits == 64 %}
// WGSL has no 64-bit integer, so the textbook keeps the low word.
alias Value = {{ "i32" if T.kind == "int" else "u32" }};
fn to_value(stored: vec2<u32>) -> Value { return bitcast<Value>(stored.x); }
fn from_value(value: Value) -> vec2<u32> { return vec2(bitcast<u32>(value), {{ "bitcast<u32>(value >> 31u)" if T.kind == "int" else "0u" }}); }
{% else %}
alias Value = {{ T.value_type }};
fn to_value(stored: Value) -> Value { return stored; }
fn from_value(value: Value) -> Value { return value; }
{% endif %}
