//! What the sources log during one test.

use std::cell::RefCell;
use std::io;

thread_local! {
    /// Each test has a thread of its own.
    static TEXT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Log;

impl Log {
    pub fn capture() -> Self {
        // It fails if another test came first, and that one's subscriber does as well.
        let _ = tracing_subscriber::fmt().with_ansi(false).with_writer(|| Self).try_init();
        TEXT.take();
        Self
    }

    pub fn lines_with(&self, words: &str) -> Vec<String> {
        let text = String::from_utf8(TEXT.with_borrow(Vec::clone)).unwrap();
        text.lines().filter(|line| line.contains(words)).map(str::to_owned).collect()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        TEXT.with_borrow_mut(|text| text.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
