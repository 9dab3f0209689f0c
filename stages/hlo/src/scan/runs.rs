//! Finds the end of a run of bytes, sixteen at a time. A loop over single bytes would mispredict at each end.

use wide::u8x16;

const WIDTH: usize = 16;

/// A set of bytes. As a `const`, it compiles to one comparison for each range.
pub struct Bytes<const RANGES: usize> {
    /// The first and the last byte of each.
    ranges: [[u8; 2]; RANGES],
    is_inverted: bool,
    /// For a text that is too short for the comparisons.
    table: [bool; 256],
}

impl<const RANGES: usize> Bytes<RANGES> {
    pub const fn of(ranges: [[u8; 2]; RANGES]) -> Self {
        Self::new(ranges, false)
    }

    pub const fn all_but(ranges: [[u8; 2]; RANGES]) -> Self {
        Self::new(ranges, true)
    }

    const fn new(ranges: [[u8; 2]; RANGES], is_inverted: bool) -> Self {
        let mut table = [is_inverted; 256];
        let mut range = 0;
        while range < RANGES {
            let mut byte = ranges[range][0] as usize;
            while byte <= ranges[range][1] as usize {
                table[byte] = !is_inverted;
                byte += 1;
            }
            range += 1;
        }
        Self { ranges, is_inverted, table }
    }

    /// From `at`, the first byte that is not one of them, or else the end.
    #[inline(always)]
    pub fn past(&self, text: &[u8], mut at: usize) -> usize {
        while let Some(chunk) = text.get(at..at.wrapping_add(WIDTH)).and_then(<[u8]>::first_chunk) {
            match self.others(chunk) {
                0 => at += WIDTH,
                others => return at + others.trailing_zeros() as usize,
            }
        }
        self.past_near_end(text, at)
    }

    #[inline(never)]
    fn past_near_end(&self, text: &[u8], at: usize) -> usize {
        match (text.last_chunk(), text.len().saturating_sub(at)) {
            (Some(chunk), left) => at + left.min((self.others(chunk) >> (WIDTH - left)).trailing_zeros() as usize),
            (None, _) => at + text.iter().skip(at).take_while(|&&byte| self.table[usize::from(byte)]).count(),
        }
    }

    /// A bit for each byte that is not one of them.
    #[inline(always)]
    fn others(&self, chunk: &[u8; WIDTH]) -> u32 {
        let (chunk, zero) = (u8x16::from_array(*chunk), u8x16::splat(0));
        let mut in_ranges = zero;
        for [first, last] in self.ranges {
            in_ranges |= match last - first {
                0 => chunk.simd_eq(u8x16::splat(first)),
                more => (chunk - u8x16::splat(first)).saturating_sub(u8x16::splat(more)).simd_eq(zero),
            };
        }
        if self.is_inverted { in_ranges.to_bitmask() } else { in_ranges.to_bitmask() ^ 0xffff }
    }
}

/// memchr's count takes longer to start than this takes for one line.
#[inline]
pub fn count_line_ends(text: &[u8]) -> u32 {
    const LINE: Bytes<1> = Bytes::all_but([*b"\n\n"]);
    let (chunks, rest) = text.as_chunks();
    let in_chunks = chunks.iter().map(|chunk| LINE.others(chunk)).filter(|&ends| ends != 0).map(u32::count_ones);
    in_chunks.sum::<u32>() + rest.iter().filter(|&&byte| byte == b'\n').count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_where_a_plain_loop_would_end_it() {
        let (ranges, mut rng) = ([*b"az", *b"__", [0xf0, 0xff]], fastrand::Rng::with_seed(1));
        let is_in = |byte: u8| byte.is_ascii_lowercase() || byte == b'_' || byte >= 0xf0;
        for _ in 0..5000 {
            let (length, usual) = (rng.usize(..50), if rng.bool() { b'm' } else { b'M' });
            let text: Vec<u8> = (0..length).map(|_| if rng.u8(..10) == 0 { rng.u8(..) } else { usual }).collect();
            let at = rng.usize(..length + 3);
            let end = |wanted: bool| at + text.iter().skip(at).take_while(|&&byte| is_in(byte) == wanted).count();
            assert_eq!(
                [Bytes::of(ranges).past(&text, at), Bytes::all_but(ranges).past(&text, at)],
                [end(true), end(false)]
            );
        }
    }
}
