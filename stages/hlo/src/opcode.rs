//! XLA's opcodes, by kind.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

const TRANSCENDENTAL: &str = "acos acosh asin asinh atan2 atanh cbrt cosh cosine erf exponential exponential-minus-one \
    log log-plus-one logistic power rsqrt sine sinh sqrt tan tanh";
const ELEMENTWISE: &str = "abs add and bitcast-convert ceil clamp compare complex convert count-leading-zeros divide \
    floor imag is-finite maximum minimum mulhi multiply negate not or popcnt real \
    reduce-precision remainder round-nearest-afz round-nearest-even select shift-left \
    shift-right-arithmetic shift-right-logical sign stochastic-convert subtract xor";
pub const COLLECTIVE: &str = "all-gather all-reduce all-to-all collective-broadcast collective-permute ragged-all-to-all \
    reduce-scatter";
const OTHER: &str = "add-dependency after-all batch-norm-grad batch-norm-inference batch-norm-training bitcast \
    broadcast call cholesky concatenate conditional constant convolution copy custom-call \
    domain dot dynamic-reshape dynamic-slice dynamic-update-slice fft fusion gather \
    get-dimension-size get-tuple-element infeed iota map opt-barrier outfeed pad parameter \
    partition-id ragged-dot recv reduce reduce-window replica-id reshape reverse rng \
    rng-bit-generator rng-get-and-update-state scaled-dot scan scatter select-and-scatter send \
    set-dimension-size slice sort topk transpose triangular-solve tuple while async";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Transcendental,
    Elementwise,
    Collective,
    Other,
}

/// Which step of an asynchronous op an instruction is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Whole,
    Start,
    /// `-update` or `-done`.
    Later,
}

/// `None` for an opcode that is older or newer than these lists.
pub fn kind(opcode: &str) -> Option<Kind> {
    static KINDS: LazyLock<FxHashMap<&str, Kind>> = LazyLock::new(|| {
        let lists = [
            (TRANSCENDENTAL, Kind::Transcendental),
            (ELEMENTWISE, Kind::Elementwise),
            (COLLECTIVE, Kind::Collective),
            (OTHER, Kind::Other),
        ];
        lists.into_iter().flat_map(|(list, kind)| list.split(' ').map(move |opcode| (opcode, kind))).collect()
    });
    KINDS.get(opcode).copied()
}

/// `dot-start` is the start of a `dot`.
pub fn without_step(opcode: &str) -> (&str, Step) {
    let suffixes = [("-start", Step::Start), ("-update", Step::Later), ("-done", Step::Later)];
    let stepped = suffixes.into_iter().find_map(|(suffix, step)| Some((opcode.strip_suffix(suffix)?, step)));
    stepped.unwrap_or((opcode, Step::Whole))
}
