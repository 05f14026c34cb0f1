#import lib/integer.wgsl
// One number for each axis of a box.
alias Counts = array<u32, {{ rank }}>;

// The offset of a tap that is left out, and of one that gives its whole output a fixed value.
const SKIPPED = 0xffffffffu;
const FILLED = 0xfffffffeu;

fn finish(output: u32, box: Box, total: Acc) {
{% if fills %}
    if is_filled(box) {
        y_set_bits(output, from_words(params.fill));
        return;
    }
{% endif %}
    store(output, box, total);
}
