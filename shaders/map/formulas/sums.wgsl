{# Sum and Mean of a few inputs. A total that overflowed, or may have lost subnormals, is made again without floats. #}
#import map/soft_float.wgsl, lib/order.wgsl, lib/real.wgsl
{% set names = inputs | map("first") | list %}
{% set parameters = names | join(": Bits, ") ~ ": Bits" %}
alias Terms = array<Bits, {{ names | length }}>;

fn soft_total(given: Terms) -> Soft {
    var terms = given;
    var total = to_soft(terms[0]);
    for (var at = 1u; at < {{ names | length }}u; at++) {
        total = soft_add(total, to_soft(terms[at]));
    }
    return total;
}
{% for name in ("sum", "mean") %}

fn {{ name }}({{ parameters }}) -> Bits {
  {% if native %}
    let plain = to_real({{ names | join(") + to_real(") }});
    let large_enough = !below(to_bits(plain) & ~SIGN_BIT, SAFE_ADDEND);
    if (is_finite(plain) && large_enough) || is_nothing({{ names | join(" | ") }}) {
        return {{ "to_bits(plain)" if name == "sum" else "divide_normal(to_bits(plain), params.count)" }};
    }
  {% endif %}
    let total = soft_total(Terms({{ names | join(", ") }}));
    return from_soft({{ "total" if name == "sum" else "soft_divide(total, to_soft(params.count))" }});
}
{% endfor %}
