{# How tensor_cores.wgsl gets KEYS queries, keys or values into workgroup memory: a line for each, in pieces of #}
{# eight float16. The next ones are on their way, in each thread's `pieces`. Past the edge, the last one repeats. #}
#import attention/fused/plain.wgsl, attention/fused/work.wgsl
alias Piece = vec4<u32>;
const LENGTH = max(KEY_FRAGMENTS, VALUE_FRAGMENTS) * SIDE / 8u;
const PITCH = LENGTH | 1u;  // odd, to spread the lines over the memory banks
const PIECES = (KEYS * LENGTH + WORKGROUP - 1u) / WORKGROUP;

var<workgroup> lines: array<Piece, KEYS * PITCH>;
var<private> pieces: array<Piece, PIECES> = array<Piece, PIECES>();

fn line_place(line: u32, fragment: u32) -> u32 { return line * PITCH + fragment * SIDE / 8u; }

// A thread's piece: its line, and its place in that.
fn spot_of(local: u32, i: u32) -> vec2<u32> {
    if WORKGROUP % LENGTH == 0u {
        return vec2(local / LENGTH + i * WORKGROUP / LENGTH, local % LENGTH);
    }
    return vec2((local + i * WORKGROUP) / LENGTH, (local + i * WORKGROUP) % LENGTH);
}

fn fetch_q(local: u32, key_head: u32, corner: u32) {
    for (var i = 0u; i < PIECES; i++) {
        let spot = spot_of(local, i);
        pieces[i] = q_words[q_place(row_of(key_head, min(corner + spot.x, params.rows - 1u))) / 2u + min(spot.y, KEY_VEC4S / 2u - 1u)];
    }
    // These rows may see no key, and so have no score in which a NaN would show.
    for (var i = 0u; i < PIECES; i++) {
        watch_piece(pieces[i]);
    }
}
{% for name, VEC4S in (("k", "KEY_VEC4S"), ("v", "VALUE_VEC4S")) %}

fn {{ name }}_piece(query: Query, spot: vec2<u32>) -> Piece {
    return {{ name }}_words[{{ name }}_place(query, spot.x) / 2u + min(spot.y, {{ VEC4S }} / 2u - 1u)];
}

fn fetch_{{ name }}(local: u32, query: Query, start: u32) {
    for (var i = 0u; i < PIECES; i++) {
        pieces[i] = {{ name }}_piece(query, spot_of(local, i) + vec2(start, 0u));
    }
}
{% endfor %}

// Zeros fill each line beyond its `vec4s`.
fn stage(local: u32, vec4s: u32) {
    for (var i = 0u; i < PIECES; i++) {
        let spot = spot_of(local, i);
        if KEYS * LENGTH % WORKGROUP == 0u || spot.x < KEYS {
            lines[spot.x * PITCH + spot.y] = select(Piece(), pieces[i], spot.y < vec4s / 2u);
        }
    }
}

// An infinity or a NaN carries out of the exponent field.
fn watch_piece(piece: Piece) {
    needs_fallback |= any((((piece & Piece(0x7c007c00u)) + 0x04000400u) & Piece(0x80008000u)) != Piece());
}

// A key that no workgroup visits may hold a NaN too, so a head's workgroups take turns to look through those.
fn watch_skipped(local: u32, work: Work) {
    let visited = visible_keys(row_of(work.key_head, 0u), row_of(work.key_head, params.rows - 1u));
    let count = visited.y - visited.x;
    for (var i = work.rank * WORKGROUP + local; i < (params.keys - count) * LENGTH; i += params.tiles * params.splits * WORKGROUP) {
        let spot = vec2(i / LENGTH + select(count, 0u, i / LENGTH < visited.x), i % LENGTH);
        watch_piece(k_piece(work.earliest, spot));
        watch_piece(v_piece(work.earliest, spot));
    }
}
