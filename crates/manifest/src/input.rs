//! Finding the files that a command was given, and turning each into text.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use gatewright_files::{read_capped, read_file};
use gatewright_k8s::printable;
use walkdir::{DirEntry, WalkDir};

use crate::{Manifest, Unreadable, read};

/// The largest input that is read.
pub const MAX_BYTES: usize = 64 << 20;

const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Line and column are cached at every multiple of this many bytes, so that a look-up scans no more.
const POSITION_INTERVAL: usize = 1024;

/// Why a path gives no text. Each variant holds the path as it is shown to the user.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// The file could not be read, or the folder listed.
    #[error("cannot read {}", printable(.0))]
    Read(String, #[source] io::Error),
    /// Over [`MAX_BYTES`].
    #[error("{} is larger than {} MiB; split it into smaller files", printable(.0), MAX_BYTES >> 20)]
    TooLarge(String),
    /// An error, so that a wrong path does not pass a check.
    #[error("{} holds no .yaml, .yml or .json file", printable(.0))]
    EmptyFolder(String),
}

/// Expands folders to the manifests below them, in order of name. A file given twice counts once.
pub fn inputs(given: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    let mut files = Vec::new();
    for path in given {
        if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        let visible = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry);
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(visible) {
            let entry = entry.map_err(|error| {
                InputError::Read(error.path().unwrap_or(path).display().to_string(), error.into())
            })?;
            if is_manifest(&entry) {
                files.push(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
            }
        }
        if files.len() == before {
            return Err(InputError::EmptyFolder(path.display().to_string()));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(std::path::absolute(file).unwrap_or_else(|_| file.clone())));
    Ok(files)
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn is_manifest(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        && (entry.file_type().is_file() || fs::metadata(entry.path()).is_ok_and(|target| target.is_file()))
}

/// One file's text. Byte offsets everywhere in this crate count in [`Input::text`], which has no BOM.
#[derive(Debug)]
pub struct Input {
    name: String,
    text: String,
    /// The encoding that a BOM announced.
    bom: Option<&'static Encoding>,
    /// The bytes that were read, kept only if the text cannot reproduce them.
    undecodable: Option<Vec<u8>>,
    positions: OnceLock<Vec<(usize, usize)>>,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let is_piped = path == Path::new(STANDARD_INPUT);
        let name = if is_piped { "<stdin>".to_owned() } else { path.display().to_string() };
        let read = if is_piped { read_capped(io::stdin(), MAX_BYTES) } else { read_file(path, MAX_BYTES) };
        match read {
            Err(source) => Err(InputError::Read(name, source)),
            Ok(bytes) if bytes.len() > MAX_BYTES => Err(InputError::TooLarge(name)),
            Ok(bytes) => Ok(Self::new(name, bytes)),
        }
    }

    /// Decodes as kubectl does: UTF-8 unless a BOM says UTF-16, with U+FFFD for what is neither.
    pub fn new(name: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let (text, _, lossy) = UTF_8.decode(bytes.as_ref());
        let undecodable = lossy.then(|| bytes.as_ref().to_owned());
        let bom = Encoding::for_bom(bytes.as_ref()).map(|(encoding, _)| encoding);
        Self { name: name.into(), text: text.into_owned(), bom, undecodable, positions: OnceLock::new() }
    }

    /// The path as it was given, or `<stdin>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded content, without a BOM.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where the first byte was that could not be decoded.
    pub(crate) fn first_undecodable(&self) -> Option<usize> {
        self.undecodable.as_ref().and_then(|_| self.text.find(char::REPLACEMENT_CHARACTER))
    }

    /// The same file with other text.
    pub(crate) fn with_text(&self, text: String) -> Self {
        Self { name: self.name.clone(), text, bom: self.bom, undecodable: None, positions: OnceLock::new() }
    }

    pub(crate) fn has_bom(&self) -> bool {
        self.bom.is_some()
    }

    /// The file's bytes, in its own encoding and with its BOM.
    pub fn bytes(&self) -> Vec<u8> {
        if let Some(bytes) = &self.undecodable {
            return bytes.clone();
        }
        let text = self.text();
        let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        match self.bom {
            None => text.into(),
            Some(encoding) if encoding == UTF_16LE => units().flat_map(u16::to_le_bytes).collect(),
            Some(encoding) if encoding == UTF_16BE => units().flat_map(u16::to_be_bytes).collect(),
            Some(_) => format!("\u{feff}{text}").into(),
        }
    }

    /// Line and column of a byte offset, both from 1. Columns count characters.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let bytes = self.text.as_bytes();
        let positions = self.positions.get_or_init(|| {
            let mut positions = vec![(1, 1)];
            for chunk in bytes.chunks_exact(POSITION_INTERVAL) {
                positions.push(advance(positions[positions.len() - 1], chunk));
            }
            positions
        });
        let offset = offset.min(bytes.len());
        advance(positions[offset / POSITION_INTERVAL], &bytes[offset - offset % POSITION_INTERVAL..offset])
    }

    /// Every object, with lists flattened. A document that cannot be read does not hide the others.
    pub fn documents(&self) -> impl Iterator<Item = Result<Manifest, Unreadable>> {
        read::documents(self).flat_map(read::objects)
    }

    /// Every object, or the first reason that one cannot be read.
    pub fn manifests(&self) -> Result<Vec<Manifest>, Unreadable> {
        self.documents().collect()
    }
}

fn advance(from: (usize, usize), bytes: &[u8]) -> (usize, usize) {
    bytes.iter().fold(from, |(line, column), byte| match byte {
        b'\n' => (line + 1, 1),
        0x80..0xc0 => (line, column),
        _ => (line, column + 1),
    })
}
