"""A dispatch that has no reference of its own. The simulator says which results WGSL allows for it."""
