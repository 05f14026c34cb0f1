{% include "bindings/structs.wgsl" %}

@group(0) @binding({{ slot }}) var<uniform> params: Params;
