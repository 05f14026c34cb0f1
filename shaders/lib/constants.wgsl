{# Written by scripts/fit_polynomials.py. #}
{% if T.name == "float64" %}
const SPLIT_THIRD = Split(Real(0.3333333358168602), Real(-2.483526865641276e-09));
const SPLIT_LN2 = Split(Real(0.6931471824645996), Real(-1.904654299957768e-09));
const SPLIT_TWO_OVER_LN2 = Split(Real(2.8853901028633118), Real(-2.1085384952858276e-08));
const SPLIT_HALF_PI = Split(Real(1.5707963407039642), Real(-1.3909067614167116e-08));
const SPLIT_GELU_LINEAR = Split(Real(1.5957691073417664), Real(1.426396435433791e-08));
const SPLIT_GELU_CUBIC = Split(Real(0.071354815736413), Real(5.361872467621785e-10));
const HALF_PI_PIECES = vec3(Real(1.5707963407039642), Real(-1.3909067675399456e-08), Real(6.123233995736766e-17));

// 64 zeros, then the bits of 2 / pi.
var<private> TWO_OVER_PI_WORDS: array<u32, 40> = array(
    0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
    0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu,
    0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu,
    0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du,
    0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu,
);
{% else %}
const SPLIT_THIRD = Split(Real(0.3333740234375), Real(-4.069010537932627e-05));
const SPLIT_LN2 = Split(Real(0.693115234375), Real(3.194618329871446e-05));
const SPLIT_TWO_OVER_LN2 = Split(Real(2.8857421875), Real(-0.0003521057078614831));
const SPLIT_HALF_PI = Split(Real(1.57080078125), Real(-4.454454938240815e-06));
const SPLIT_GELU_LINEAR = Split(Real(1.595703125), Real(6.599660264328122e-05));
const SPLIT_GELU_CUBIC = Split(Real(0.07135009765625), Real(4.718616310128709e-06));
const HALF_PI_PIECES = vec3(Real(1.57080078125), Real(-4.470348358154297e-06), Real(1.5893254712295857e-08));

// 64 zeros, then the bits of 2 / pi.
var<private> TWO_OVER_PI_WORDS: array<u32, 10> = array(
    0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
    0xfe5163abu, 0xdebbc561u,
);
{% endif %}
