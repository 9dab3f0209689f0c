//! Identity for values that are too large to compare.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number that this process gives out only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(u64);

impl Version {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A shared value that never changes. It is hashed and compared by its version, which takes no time.
#[derive(Debug)]
pub struct Versioned<T: ?Sized> {
    version: Version,
    value: Arc<T>,
}

impl<T> Versioned<T> {
    pub fn new(value: T) -> Self {
        Arc::new(value).into()
    }
}

impl<T: ?Sized> Versioned<T> {
    pub fn version(&self) -> Version {
        self.version
    }

    pub fn shared(&self) -> &Arc<T> {
        &self.value
    }
}

impl<T: ?Sized> From<Arc<T>> for Versioned<T> {
    fn from(value: Arc<T>) -> Self {
        Self { version: Version::fresh(), value }
    }
}

impl<T: Default> Default for Versioned<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized> Clone for Versioned<T> {
    fn clone(&self) -> Self {
        Self { version: self.version, value: self.value.clone() }
    }
}

impl<T: ?Sized> Deref for Versioned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: ?Sized> Hash for Versioned<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.version.hash(hasher);
    }
}

impl<T: ?Sized> PartialEq for Versioned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl<T: ?Sized> Eq for Versioned<T> {}
