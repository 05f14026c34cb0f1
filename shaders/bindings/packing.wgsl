{# Where element i lies in the word that it shares with its neighbours. #}
{% macro shift(T) %}(i % {{ T.per_word }}u * {{ T.bits }}u){% endmacro %}
{% macro extract(T, word) %}({{ word }} >> {{ shift(T) }}) & {{ (2 ** T.bits - 1) | bits(T) }}{% endmacro %}
