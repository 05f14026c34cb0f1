// Writes at an index past the end, and counts the iterations that a long loop really makes.

@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<storage, read_write> iterations: array<atomic<u32>>;

@compute @workgroup_size(1)
fn main() {
    y[arrayLength(&y) + x[0]] = 1u;
    for (var iteration = 0u; iteration < x[1]; iteration++) {
        atomicAdd(&iterations[0], 1u);
    }
}
