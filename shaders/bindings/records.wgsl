@group(0) @binding({{ slot }}) var<storage, {{ "read" if binding.access == "read" else "read_write" }}> {{ name }}: array<{{ T.name }}>;
