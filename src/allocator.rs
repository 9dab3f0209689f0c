//! The allocator of tfx's own code. The engines keep that of the C library.

use std::ffi::c_long;

/// Opening a model is mostly small allocations and first touches of their pages, which this does in half the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGEST_KEPT_KIB: c_long = 16 << 10;

/// Has a large block go back to the system as soon as it is freed. It would else stay while tfx waits for a compile.
pub fn configure() {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_max_object_size, LARGEST_KEPT_KIB);
}
