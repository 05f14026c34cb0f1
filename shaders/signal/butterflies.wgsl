{# Short transforms in registers: `transform_R` takes R points, and gives their R bins. #}
#import signal/complex.wgsl
fn turned(z: Complex) -> Complex { return Complex(z.y, -z.x); }  // times -i

fn transform_1(x: array<Complex, 1>) -> array<Complex, 1> { return x; }
fn transform_2(x: array<Complex, 2>) -> array<Complex, 2> { return array(x[0] + x[1], x[0] - x[1]); }

fn transform_4(x: array<Complex, 4>) -> array<Complex, 4> {
    let even = transform_2(array(x[0], x[2]));
    let odd = transform_2(array(x[1], x[3]));
    return array(even[0] + odd[0], even[1] + turned(odd[1]), even[0] - odd[0], even[1] - turned(odd[1]));
}

fn transform_8(x: array<Complex, 8>) -> array<Complex, 8> {
    let even = transform_4(array(x[0], x[2], x[4], x[6]));
    var odd = transform_4(array(x[1], x[3], x[5], x[7]));
    odd[1] = (turned(odd[1]) + odd[1]) * 0.7071067811865476;
    odd[2] = turned(odd[2]);
    odd[3] = (turned(odd[3]) - odd[3]) * 0.7071067811865476;
    return array(
        even[0] + odd[0], even[1] + odd[1], even[2] + odd[2], even[3] + odd[3],
        even[0] - odd[0], even[1] - odd[1], even[2] - odd[2], even[3] - odd[3],
    );
}
{% for radix, roots in odd_roots %}
  {% set half = range(1, radix // 2 + 1) %}

// Points t and {{ radix }} - t share their cosines, and so do those bins.
fn transform_{{ radix }}(x: array<Complex, {{ radix }}>) -> array<Complex, {{ radix }}> {
    var bins = x;
  {% for t in half %}
    let sum{{ t }} = x[{{ t }}] + x[{{ radix - t }}];
    let gap{{ t }} = turned(x[{{ t }}] - x[{{ radix - t }}]);
    bins[0] += sum{{ t }};
  {% endfor %}
  {% for k in half %}
    let even{{ k }} = x[0]{% for t in half %} + sum{{ t }} * {{ roots[t * k % radix].real }}{% endfor %};
    let odd{{ k }} = {% for t in half %}{{ " + " if not loop.first }}gap{{ t }} * {{ roots[t * k % radix].imag }}{% endfor %};
    bins[{{ k }}] = even{{ k }} + odd{{ k }};
    bins[{{ radix - k }}] = even{{ k }} - odd{{ k }};
  {% endfor %}
    return bins;
}
{% endfor %}
