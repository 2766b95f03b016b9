//! Large zeroed arrays that all threads share.

#![allow(unsafe_code, reason = "views mapped memory as atomics, and prefetches")]

use std::ops::Deref;
use std::sync::atomic::AtomicU64;

use memmap2::{MmapMut, MmapRaw};

/// Pages cost nothing until they are touched, and are huge where the system allows.
pub struct Words(MmapRaw);

impl Words {
    pub fn zeroed(len: usize) -> std::io::Result<Words> {
        let pages = MmapMut::map_anon(len * size_of::<u64>())?;
        // Without huge pages the search is only slower.
        #[cfg(target_os = "linux")]
        pages.advise(memmap2::Advice::HugePage).ok();
        Ok(Words(pages.into()))
    }
}

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is private, page-aligned and zeroed, lives as long as `self`, and has no other view.
        unsafe { std::slice::from_raw_parts(self.0.as_mut_ptr().cast(), self.0.len() / size_of::<u64>()) }
    }
}

#[inline]
pub fn prefetch(words: &[AtomicU64], index: usize) {
    // SAFETY: a prefetch reads nothing, whatever the address, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(words.as_ptr().wrapping_add(index).cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(words.get(index).map(|word| word.load(std::sync::atomic::Ordering::Relaxed)));
}
