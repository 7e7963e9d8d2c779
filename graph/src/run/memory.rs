//! The buffers that a runner's values lie in. One is free when no value or view refers to it.
//!
//! A run repeats the choices of the one before while the sizes are the same, and so allocates nothing.
//! Otherwise each node asks first for the buffer that it had last time.

use crate::Result;
use crate::array::Buffer;
use crate::error::ensure;

/// So many of the latest free buffers are considered, which are the likeliest to be in the cache.
const CANDIDATES: usize = 32;

/// A buffer serves values down to this part of its size. Smaller ones would keep it from better use.
const WASTE: usize = 4;

/// All sizes up to this count as alike.
const SMALL: usize = 1024;

/// So many of a run's choices are remembered. Loops may make any number.
const REMEMBERED: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Memory {
    pub(super) buffers: Vec<Buffer>,
    users: Vec<Users>,
    free: Vec<usize>,
    /// The size and the buffer of each: `made` of this run, and then the rest of an earlier one.
    choices: Vec<(usize, usize)>,
    made: usize,
    bytes: u64,
    limit: u64,
}

#[derive(Clone, Copy)]
enum Users {
    /// It is at this position of the free list.
    None(usize),
    Some(usize),
    /// It belongs to one steady node for good.
    Owner,
}

impl Memory {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(super) fn start_run(&mut self) {
        self.made = 0;
    }

    /// A buffer with one user, and room for `len` bytes.
    pub(super) fn acquire(&mut self, len: usize, previous: Option<usize>) -> Result<usize> {
        let size = |index: usize| self.buffers[index].len();
        let is_free = |index: usize| matches!(self.users[index], Users::None(_));
        let fits =
            |index: usize| (len..=len.max(SMALL).saturating_mul(WASTE)).contains(&size(index));
        let latest = self.free.iter().rev().take(CANDIDATES).copied();
        let repeated = self.choices.get(self.made).filter(|it| it.0 == len).map(|it| it.1);
        let chosen = (repeated.into_iter().chain(previous))
            .find(|&index| is_free(index) && size(index) >= len)
            .or_else(|| {
                latest.clone().filter(|&index| fits(index)).min_by_key(|&index| size(index))
            })
            .or_else(|| latest.filter(|&index| size(index) < len).max_by_key(|&index| size(index)));
        let index = chosen.unwrap_or_else(|| self.add());
        match self.choices.get_mut(self.made) {
            Some(choice) => *choice = (len, index),
            None if self.made < REMEMBERED => self.choices.push((len, index)),
            None => {}
        }
        self.made = self.made.saturating_add(1);
        if let Users::None(position) = std::mem::replace(&mut self.users[index], Users::Some(1)) {
            self.free.swap_remove(position);
            if let Some(&moved) = self.free.get(position) {
                self.users[moved] = Users::None(position);
            }
        }
        self.reserve(index, len).map(|()| index)
    }

    /// The same for a steady node.
    pub(super) fn own(&mut self, len: usize, previous: Option<usize>) -> Result<usize> {
        let index = previous.unwrap_or_else(|| self.add());
        self.reserve(index, len).map(|()| index)
    }

    fn add(&mut self) -> usize {
        self.buffers.push(Buffer::default());
        self.users.push(Users::Owner);
        self.buffers.len() - 1
    }

    fn reserve(&mut self, index: usize, len: usize) -> Result<()> {
        let buffer = &mut self.buffers[index];
        if buffer.len() < len.max(1) {
            let (others, limit) = (self.bytes - buffer.len() as u64, self.limit);
            let all = others + len as u64;
            ensure!(all <= limit, Limit, "the run needs {all} bytes, but may have at most {limit}");
            buffer.reserve(len)?;
            self.bytes = others + buffer.len() as u64;
        }
        Ok(())
    }

    pub(super) fn is_sole(&self, index: usize) -> bool {
        matches!(self.users[index], Users::Some(1))
    }

    #[inline]
    pub(super) fn retain(&mut self, index: usize) {
        if let Users::Some(count) = &mut self.users[index] {
            *count += 1;
        }
    }

    #[inline]
    pub(super) fn release(&mut self, index: usize) {
        match &mut self.users[index] {
            users @ Users::Some(1) => {
                *users = Users::None(self.free.len());
                self.free.push(index);
            }
            Users::Some(count) => *count -= 1,
            _ => {}
        }
    }
}
