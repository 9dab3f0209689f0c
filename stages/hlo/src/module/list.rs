//! The long lists of a module, which come from the C library's allocator, whichever one the program has.
//!
//! mimalloc would spread the lists of a module of usual size over a dozen huge pages, and leave most of each unused.
//! In a virtual machine, the first touch of those pages can take longer than all of the parse.

use std::ops::{Deref, DerefMut};

use allocator_api2::alloc::System;
use allocator_api2::vec::Vec;

#[derive(Debug)]
pub(crate) struct List<T>(Vec<T, System>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new_in(System))
    }
}

impl<T> Deref for List<T> {
    type Target = Vec<T, System>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
