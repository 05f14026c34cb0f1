# /// script
# dependencies = ["mpmath"]
# ///
"""Writes polynomials.wgsl and constants.wgsl in shaders/lib. Run it with `uv run scripts/fit_polynomials.py`.

Each polynomial interpolates its function at Chebyshev nodes, and has the lowest degree that is accurate enough.
"""

import itertools
import struct
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp

LIBRARY = Path(__file__).parents[1] / "shaders" / "lib"
HEADER = """\
{# Written by scripts/fit_polynomials.py. Coefficients are for float32, then for float64, highest power first. #}
#import lib/real.wgsl
{% macro polynomial(name, single, double=none) %}
{% set coefficients = double if T.name == "float64" and double else single %}
fn {{ name }}(z: Real) -> Real {
    var series = Real({{ coefficients[0] }});
{% for coefficient in coefficients[1:] %}
    series = fma(series, z, Real({{ coefficient }}));
{% endfor %}
    return series;
}
{% endmacro %}
"""


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    function: Callable[[Any], Any]
    interval: tuple[float, float]
    # The largest relative change in the caller's result, for a unit change in the polynomial.
    weight: float
    has_double: bool = True

    def coefficients(self, precision: int) -> list[float]:
        """Its error adds at most a quarter of one rounding to the result."""
        for terms in itertools.count(2):
            coefficients, error = mp.chebyfit(self.function, self.interval, terms, error=True)
            if error * self.weight < 2.0 ** -(precision + 2):
                break
        return [float(each) for each in coefficients]


def off_zero(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The function with a removable singularity at zero stepped around."""
    return lambda z: function(z if abs(z) > 1e-25 else mp.mpf(1e-25))


def of_square(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return off_zero(lambda z: function(mp.sqrt(abs(z))))


def odd_rest(name: str, function: Callable[[Any], Any], reach: float) -> Fit:
    meaning = f"({name}(x) - x) / x^3, where z = x^2 and |x| <= {reach}"
    rest = of_square(lambda x: (function(x) - x) / x**3)
    return Fit(f"{name}_series", meaning, rest, (0, reach**2), reach**3 / float(function(reach)))


def scaled_normal_tail(x: Any, offset: int) -> Any:
    return (x + offset) * mp.exp(x * x / 2) * mp.ncdf(-x)


FITS = (
    Fit(
        "exp_series",
        "(e^z - 1 - z - z^2 / 2) / z^3, for |z| <= 0.35",
        off_zero(lambda z: (mp.expm1(z) - z - z * z / 2) / z**3),
        (-0.35, 0.35),
        0.5,
    ),
    odd_rest("atanh", mp.atanh, 0.172),
    Fit(
        "fine_atanh_series",
        "(atanh(x) - x - x^3 / 3) / x^5, where z = x^2 and |x| <= 0.172",
        of_square(lambda x: mp.hyp2f1(1, 2.5, 3.5, x * x) / 5),
        (0, 0.172**2),
        0.172**4 * 2**12,
    ),
    odd_rest("tanh", mp.tanh, 0.625),
    odd_rest("sinh", mp.sinh, 1),
    odd_rest("sin", mp.sin, 0.79),
    Fit(
        "cos_series",
        "(cos(x) - 1 + x^2 / 2) / x^4, where z = x^2 and |x| <= 0.79",
        of_square(lambda x: (mp.cos(x) - 1 + x * x / 2) / x**4),
        (0, 0.79**2),
        0.56,
    ),
    odd_rest("asin", mp.asin, 0.5625),
    odd_rest("atan", mp.atan, 1),
    Fit(
        "erf_series", "erf(x) / x - 1, where z = x^2 and |x| <= 1", of_square(lambda x: mp.erf(x) / x - 1), (0, 1), 1.2
    ),
    Fit(
        "normal_tail_series",
        "(x + 1) e^(x^2 / 2) P(N(0, 1) > x), where z = (x - 4) / (x + 4) and 0 <= x <= 60",
        lambda z: scaled_normal_tail(4 * (1 + z) / (1 - z), 1),
        (-1, 56 / 64),
        2.5,
    ),
    Fit(
        "near_tail_series",
        "(x + 4) e^(x^2 / 2) P(N(0, 1) > x), where z = 8 / (x + 4) - 1.25 and 0 <= x <= 6",
        lambda z: scaled_normal_tail(8 / (z + 1.25) - 4, 4),
        (-0.45, 0.75),
        0.4,
        has_double=False,
    ),
    Fit(
        "log_erfc_series",
        "log2(1 - erf(x)), where z = x - 1 and 1 <= x <= 4",
        lambda z: mp.log(mp.erfc(z + 1), 2),
        (0, 3),
        0.13,
        has_double=False,
    ),
)


def listed(numbers: list[str]) -> str:
    return textwrap.fill(f"[{', '.join(numbers)}]", 116, initial_indent=" " * 4, subsequent_indent=" " * 5)


def declaration(fit: Fit) -> str:
    single = [f"{struct.unpack('f', struct.pack('f', each))[0]:.9g}" for each in fit.coefficients(24)]
    double = [[repr(each) for each in fit.coefficients(53)]] if fit.has_double else []
    arguments = ",\n".join(map(listed, [single, *double]))
    return f'\n// {fit.meaning}.\n{{{{ polynomial("{fit.name}",\n{arguments}) }}}}'


def pieces(value: Any, widths: list[int]) -> str:
    """Numbers with so many significant bits each, which add up to the value."""
    literals = []
    for width in widths:
        with mp.workprec(width):
            piece = +value
        literals.append(f"Real({float(piece)!r})")
        value -= piece
    return ", ".join(literals)


def constants_for(precision: int) -> str:
    half = precision // 2
    splits = {
        "SPLIT_THIRD": mp.mpf(1) / 3,
        "SPLIT_LN2": mp.log(2),
        "SPLIT_TWO_OVER_LN2": 2 / mp.log(2),
        "SPLIT_HALF_PI": mp.pi / 2,
        "SPLIT_GELU_CUBIC": mp.sqrt(8 / mp.pi) * mp.mpf("0.044715"),
    }
    lines = [f"const {name} = Split({pieces(value, [half, precision])});" for name, value in splits.items()]
    # The second piece ends at the last bit of a Real below 1, so that subtracting its multiples is exact.
    widths = [half, {24: 7, 53: 26}[precision], precision]
    return "\n".join([*lines, f"const HALF_PI_PIECES = vec3({pieces(mp.pi / 2, widths)});"])


def table(name: str, meaning: str, values: list[Any], words: int) -> str:
    """Fractions as 32-bit words, highest first."""
    entries = [f"{int(mp.ldexp(value, 32 * (n + 1))) % 2**32:#010x}u" for value in values for n in range(words)]
    body = textwrap.fill(", ".join(entries), 116, initial_indent=" " * 4, subsequent_indent=" " * 4)
    return f"// {meaning}.\nvar<private> {name}: array<u32, {len(entries)}> = array(\n{body},\n);"


def constants() -> str:
    def for_type(precision: int, words: int) -> str:
        meaning = "64 zeros, then the bits of 2 / pi"
        return f"{constants_for(precision)}\n\n{table('TWO_OVER_PI_WORDS', meaning, [2 / mp.pi / 2**64], words)}"

    steps = [mp.log1p(mp.ldexp(1, -k)) / 2**16 for k in range(56)]
    log_steps = table(
        "LOG_STEP_WORDS", "ln(1 + 2^-k) from k = 0, in four words each, with 112 bits after the point", steps, 4
    )
    return (
        "{# Written by scripts/fit_polynomials.py. #}\n#import lib/real.wgsl, lib/split.wgsl\n"
        '{% if T.name == "float64" %}\n'
        f"{for_type(53, 40)}\n{{% else %}}\n{for_type(24, 10)}\n{{% endif %}}\n\n{log_steps}\n"
    )


if __name__ == "__main__":
    mp.dps = 120
    (LIBRARY / "polynomials.wgsl").write_text(HEADER + "".join(map(declaration, FITS)) + "\n")
    mp.dps = 450
    (LIBRARY / "constants.wgsl").write_text(constants())
