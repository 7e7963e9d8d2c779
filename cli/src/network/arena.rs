//! Places a network's activations in one buffer.

use std::ops::Range;

/// An activation's size, and the last layer that reads it.
pub(super) struct Lifetime {
    pub(super) len: usize,
    pub(super) last_use: usize,
}

/// Where each layer writes: the lowest free place that starts on a cache line. Layers then keep
/// returning to the same few lines, which stay in the cache. A line holds `line` elements.
pub(super) fn place(outputs: &[Lifetime], line: usize) -> Vec<Range<usize>> {
    let mut places: Vec<Range<usize>> = Vec::new();
    for (layer, output) in outputs.iter().enumerate() {
        let earlier = places.iter().zip(outputs);
        let mut live: Vec<_> = earlier.filter(|(_, other)| other.last_use >= layer).collect();
        live.sort_by_key(|(place, _)| place.start);
        // Sizes that saturate are refused when the buffer is allocated.
        let at = |start: usize| start..start.saturating_add(output.len);
        let mut free = at(0);
        for (taken, _) in live {
            if free.end > taken.start {
                free = at(taken.end.div_ceil(line).saturating_mul(line));
            }
        }
        places.push(free);
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reuses_what_is_dead_and_keeps_a_residual() {
        let block = [(10, 3), (100, 2), (100, 3), (10, 4), (16, 4)];
        let places = place(&block.map(|(len, last_use)| Lifetime { len, last_use }), 16);
        assert_eq!(places, [0..10, 16..116, 128..228, 16..26, 0..16]);
    }
}
