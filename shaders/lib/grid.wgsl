struct Thread {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
}

// For a kernel whose barriers depend on the workgroup. Browsers take all of a Thread to vary by thread.
struct Grid {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
}

// One dimension holds 65,535 workgroups, so the host folds more into two.
fn flat_group(thread: Thread) -> u32 {
    return thread.group.y * thread.groups.x + thread.group.x;
}

fn flat_thread(thread: Thread) -> u32 {
    return flat_group(thread) * WORKGROUP + thread.local;
}

struct Subgroup {
    @builtin(subgroup_id) index: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

const NARROWEST_SUBGROUP = 4u;
var<private> subgroup_width: u32 = 0u;

// WGSL does not promise that neighbouring threads share a subgroup. Under these numbers they do.
fn numbered_by_subgroup(thread: Thread, subgroup: Subgroup, width: u32) -> Thread {
    subgroup_width = width;
    return Thread(thread.group, thread.groups, subgroup.index * width + subgroup.lane);
}
