// Shadow memory, with which a shader finds its own races. Each cell of memory has a word that says who has touched it
// since the last barrier, and whether anyone wrote. A cell that has been written and has two visitors has a race.
//
// A visitor ORs in its number together with the count of that number's zero bits (a Berger code). No such code has
// all the bits of another, so the word differs from a visitor's own code exactly when someone else has been there.
// One atomic word decides, so the finding does not depend on the order in which the visitors come.

@group(0) @binding({{ bindings[0] }}) var<storage, read_write> wgpulab_far: array<atomic<u32>>;
@group(0) @binding({{ bindings[1] }}) var<storage, read_write> wgpulab_findings: array<atomic<u32>>;
{% if near %}
var<workgroup> wgpulab_near: array<atomic<u32>, {{ near }}>;
{% endif %}

const wgpulab_WRITTEN = 1u;
const wgpulab_FRESH = {{ FRESH }}u;  // No pass has written the cell yet.
const wgpulab_EPOCH = 0x10000u;  // The barriers that have been passed are counted from this bit up.
const wgpulab_LANES = {{ lanes }}u;

var<private> wgpulab_workgroup: u32;
var<private> wgpulab_lane: u32;
var<private> wgpulab_workgroup_code: u32;
var<private> wgpulab_thread_code: u32;
var<private> wgpulab_epochs: vec2<u32>;  // These count the barriers for workgroup memory and for storage.
var<private> wgpulab_flags: u32;
{% for word in range(coverage_words) %}
var<private> wgpulab_ran{{ word }}: u32;  // Each bit stands for a statement.
{% endfor %}
// These name the first cell with a race and with a meeting of atomics, so that its workgroups can be paired.
var<private> wgpulab_keys: vec2<u32>;

fn wgpulab_code(number: u32, bits: u32) -> u32 {
    return (number | ((bits - countOneBits(number)) << bits)) << 2u;
}

fn wgpulab_begin(workgroup: u32, thread: u32) {
    wgpulab_workgroup = workgroup;
    wgpulab_lane = thread % wgpulab_LANES;
    wgpulab_workgroup_code = wgpulab_code(workgroup, {{ WORKGROUP_BITS }}u);
    wgpulab_thread_code = wgpulab_code(thread, 10u);
}

fn wgpulab_note(at: u32, bits: u32) {
    if (bits & ~atomicLoad(&wgpulab_findings[at])) != 0u { atomicOr(&wgpulab_findings[at], bits); }
}

fn wgpulab_end() {
    let own = {{ coverage_words }}u + 4u * wgpulab_workgroup;
    wgpulab_note(own, wgpulab_flags);
    // If two threads have passed different numbers of barriers, the two halves get a bit in common.
    let barriers = (wgpulab_epochs.x + wgpulab_epochs.y) / wgpulab_EPOCH;
    wgpulab_note(own + 1u, barriers | (~barriers << 16u));
    if wgpulab_keys.x != 0u { atomicMax(&wgpulab_findings[own + 2u], wgpulab_keys.x); }
    if wgpulab_keys.y != 0u { atomicMax(&wgpulab_findings[own + 3u], wgpulab_keys.y); }
    {% for word in range(coverage_words) %}
    wgpulab_note({{ word }}u, wgpulab_ran{{ word }});
    {% endfor %}
}

// The count stops at its top. That can only name more suspects, which the simulator then does not confirm.
fn wgpulab_next(epoch: u32) -> u32 { return select(epoch + wgpulab_EPOCH, epoch, epoch == 0xffff0000u); }

fn wgpulab_after_workgroup_barrier() {
    {{ "" if near else "storageBarrier();" }}
    wgpulab_epochs.x = wgpulab_next(wgpulab_epochs.x);
}

fn wgpulab_workgroupBarrier() { workgroupBarrier(); wgpulab_after_workgroup_barrier(); }
fn wgpulab_storageBarrier() { storageBarrier(); wgpulab_epochs.y = wgpulab_next(wgpulab_epochs.y); }

{% for place in ["near", "far"] if near or place == "far" %}
// Enter a visit in a word, and give the word. A later epoch is a greater number, so it clears the earlier one.
fn wgpulab_visit_{{ place }}(at: u32, epoch: u32, mark: u32) -> u32 {
    var word = atomicLoad(&wgpulab_{{ place }}[at]);
    if word < epoch { word = max(atomicMax(&wgpulab_{{ place }}[at], epoch), epoch); }
    if (mark & ~word) != 0u { word = atomicOr(&wgpulab_{{ place }}[at], mark) | mark; }
    return word;
}

// `writes` is 0 or 1, and `flag` is what to raise if another thread of this workgroup conflicts.
fn wgpulab_within_{{ place }}(at: u32, epoch: u32, writes: u32, flag: u32) {
    let word = wgpulab_visit_{{ place }}(at, epoch, wgpulab_thread_code | writes);
    if (word & wgpulab_WRITTEN) != 0u && (word & 0xfffcu) != wgpulab_thread_code { wgpulab_flags |= flag; }
}
{% endfor %}

fn wgpulab_in_workgroup(cell: u32, writes: u32, flag: u32) {
    {% if near %}
    wgpulab_within_near(cell, wgpulab_epochs.x, writes, flag);
    {% else %}
    wgpulab_within_far({{ storage_words }}u + wgpulab_workgroup * {{ workgroup_cells }}u + cell, wgpulab_epochs.x, writes, flag);
    {% endif %}
}

// A cell of storage has two words: one for the workgroups that touch it, and one for the threads of a workgroup.
fn wgpulab_in_storage(cell: u32, reads: bool, writes: u32, flag: u32) {
    let word = wgpulab_visit_far(2u * cell, 0u, wgpulab_workgroup_code | writes);
    if flag != 0u && (word & wgpulab_WRITTEN) != 0u && (word & ~3u) != wgpulab_workgroup_code {
        let key = ~(2u * cell + 1u - writes);
        wgpulab_flags |= flag;
        wgpulab_keys = max(wgpulab_keys, select(vec2(0u, key), vec2(key, 0u), flag == {{ RACE }}u));
    }
    if (word & wgpulab_FRESH) != 0u {
        if reads { wgpulab_flags |= {{ READS_JUNK }}u; }
        if writes != 0u { atomicAnd(&wgpulab_far[2u * cell], ~wgpulab_FRESH); }
    }
    if flag != 0u { wgpulab_within_far(2u * cell + 1u, wgpulab_epochs.y, writes, flag); }
}
