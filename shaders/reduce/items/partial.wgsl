fn load(at: u32, k: u32) -> Part { return x[at]; }
