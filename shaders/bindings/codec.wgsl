{# Between an element's bits and its value. #}
{% set decode, encode = {
    "float16": ("decode_float16(bits)", "encode_float16(value)"),
    "bfloat16": ("decode_bfloat16(bits)", "encode_bfloat16(value)"),
    "float32": ("bitcast<f32>(bits)", "bitcast<u32>(value)"),
    "float64": ("decode_float64(bits)", "encode_float64(value)"),
    "int8": ("bitcast<i32>(bits << 24u) >> 24u", "bitcast<u32>(value) & 0xffu"),
    "int16": ("bitcast<i32>(bits << 16u) >> 16u", "bitcast<u32>(value) & 0xffffu"),
    "int32": ("bitcast<i32>(bits)", "bitcast<u32>(value)"),
    "uint8": ("bits", "value & 0xffu"),
    "uint16": ("bits", "value & 0xffffu"),
    "bool": ("bits", "min(value, 1u)"),
}.get(T.name, ("bits", "value")) %}
fn {{ name }}_decode(bits: {{ T | bits_type }}) -> {{ T | value_type }} { return {{ decode }}; }
fn {{ name }}_encode(value: {{ T | value_type }}) -> {{ T | bits_type }} { return {{ encode }}; }
