// The time that a step reads and writes. A reversed sequence starts at its own end.
fn time_of(step: u32, direction: u32, sequence: u32) -> u32 {
    let length = lengths_get(sequence);
    return select(step, length - 1u - step, direction >= params.first_reversed && step < length);
}
