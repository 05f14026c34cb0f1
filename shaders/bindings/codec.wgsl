{# Between an element's bits and its value. #}
#import lib/floats.wgsl, lib/small_floats.wgsl
fn {{ name }}_decode(bits: {{ T.bits_type }}) -> {{ T.value_type }} { return {{ T.decode }}; }
fn {{ name }}_encode(value: {{ T.value_type }}) -> {{ T.bits_type }} { return {{ T.encode }}; }
