//! Compressed files with a JSON value on each line, which are written and read a line at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const BUFFER_BYTES: usize = 1 << 16;

pub struct Writer<W: Write>(BufWriter<zstd::Encoder<'static, W>>);

impl<W: Write> Writer<W> {
    pub fn new(file: W) -> io::Result<Self> {
        let mut packer = zstd::Encoder::new(file, 1)?;
        packer.include_checksum(true)?;
        Ok(Self(BufWriter::with_capacity(BUFFER_BYTES, packer)))
    }

    pub fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, value)?;
        self.0.write_all(b"\n")
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.finish().map(drop)
    }
}

pub struct Reader {
    file: BufReader<zstd::Decoder<'static, BufReader<File>>>,
    line: String,
}

impl Reader {
    pub fn new(file: File) -> io::Result<Self> {
        let file = BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::new(file)?);
        Ok(Self { file, line: String::new() })
    }

    pub fn line<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.line.clear();
        self.file.read_line(&mut self.line)?;
        Ok(serde_json::from_str(&self.line)?)
    }

    pub fn skip(&mut self, lines: usize) -> io::Result<()> {
        (0..lines).try_for_each(|_| self.file.skip_until(b'\n').map(drop))
    }

    /// Reads to the end of the file, where the checksum is tested.
    pub fn finish(mut self) -> io::Result<()> {
        io::copy(&mut self.file, &mut io::sink()).map(drop)
    }
}
