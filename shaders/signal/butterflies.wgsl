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

fn transform_16(x: array<Complex, 16>) -> array<Complex, 16> {
    const NEAR = Complex(0.9238795325112867, -0.3826834323650898);  // a sixteenth of a turn
    const FAR = -NEAR.yx;  // and three
    let even = transform_8(array(x[0], x[2], x[4], x[6], x[8], x[10], x[12], x[14]));
    let z = transform_8(array(x[1], x[3], x[5], x[7], x[9], x[11], x[13], x[15]));
    let odd = array(
        z[0], times(z[1], NEAR), (turned(z[2]) + z[2]) * 0.7071067811865476, times(z[3], FAR),
        turned(z[4]), times(turned(z[5]), NEAR), (turned(z[6]) - z[6]) * 0.7071067811865476, times(turned(z[7]), FAR),
    );
    return array(
        {% for k in range(8) %}even[{{ k }}] + odd[{{ k }}],{{ " " if not loop.last }}{% endfor +%}
        {% for k in range(8) %}even[{{ k }}] - odd[{{ k }}],{{ " " if not loop.last }}{% endfor +%}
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
