{# In the place of those in samples.wgsl, for tensors that are bound with a complex number as one element. #}
#import signal/complex.wgsl, lib/floats.wgsl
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
