enable subgroups;

@group(0) @binding(0) var<storage, read_write> size: u32;

@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) local: u32, @builtin(subgroup_size) width: u32) {
    if local == 0u {
        size = width;
    }
}
