{# In the place of those in samples.wgsl: what one_pass.wgsl knows when it is compiled, and access to tensors that #}
{# are bound with a complex number as one element. #}
#import signal/complex.wgsl, lib/floats.wgsl
fn is_inverse() -> bool { return {{ inverse | lower }}; }
fn is_half() -> bool { return {{ is_half | lower }}; }
fn is_complex() -> bool { return {{ ("x" in pairs) | lower }}; }
{% if not is_padded %}
fn has_sample(j: u32) -> bool { return true; }
{% endif %}
{% if "x" in pairs %}
  {% if stored.bits == 32 %}
fn parts_at(at: u32) -> Complex { return bitcast<Complex>(x_bits(at / 2u)); }
  {% else %}
fn parts_at(at: u32) -> Complex { return Complex(decode_{{ stored.name }}(x_bits(at / 2u) & 0xffffu), decode_{{ stored.name }}(x_bits(at / 2u) >> 16u)); }
  {% endif %}
{% endif %}
{% if "y" in pairs %}
  {% if stored.bits == 32 %}
fn set_parts(at: u32, bin: Complex) { y_set_bits(at / 2u, bitcast<vec2<u32>>(bin)); }
  {% else %}
fn set_parts(at: u32, bin: Complex) { y_set_bits(at / 2u, encode_{{ stored.name }}(bin.x) | (encode_{{ stored.name }}(bin.y) << 16u)); }
  {% endif %}
{% endif %}
