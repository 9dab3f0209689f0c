//! Tunes the C library's allocator.

/// Keeps what is freed for the next allocation, and gives nothing back to the system.
///
/// The profiler's events split up the heap, so each call would else pay for fresh pages: 12% of a run of ResNet-50.
pub fn keep_freed_memory() {
    // SAFETY: `mallopt` takes any numbers, at any time. The second is the highest threshold that it allows.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
    }
}
