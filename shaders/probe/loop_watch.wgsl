@group(0) @binding({{ slot.binding }}) var<storage, read_write> wgpulab_cut_short: atomic<u32>;

{{ entry.attributes }}
fn wgpulab_watched({{ entry.parameters }}) {
    {{ entry.name }}({{ arguments | join(", ") }});
    // Two turns, by a count that the compiler cannot know. With no turns left, the loop ends early.
    var left = atomicLoad(&wgpulab_cut_short) + 2u;
    while left != 0u {
        left >>= 1u;
    }
    if left != 0u {
        atomicStore(&wgpulab_cut_short, 1u);
    }
}
