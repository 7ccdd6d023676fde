//! The byte streams under and over TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const READ_AHEAD: usize = 64 << 10;

/// A stream whose reads go through `filter`, and whose writes are left alone.
pub struct Filtered<S, F> {
    pub stream: S,
    pub filter: F,
}

pub trait ReadFilter<S>: Unpin {
    fn poll_read(
        &mut self,
        stream: Pin<&mut S>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>>;
}

/// rustls reads 4 KiB at a time, which would be 500 system calls for a 2 MB review. Unlike a
/// `BufReader`, this holds no memory while the connection waits.
#[derive(Default)]
pub struct ReadAhead {
    buffer: Vec<u8>,
    taken: usize,
}

impl ReadFilter<TcpStream> for ReadAhead {
    fn poll_read(
        &mut self,
        stream: Pin<&mut TcpStream>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.buffer.is_empty() {
            ready!(stream.poll_read_ready(cx))?;
            let mut buffer = Vec::with_capacity(READ_AHEAD);
            ready!(tokio_util::io::poll_read_buf(stream, cx, &mut buffer))?;
            self.buffer = buffer;
        }
        let rest = &self.buffer[self.taken..];
        let count = rest.len().min(out.remaining());
        out.put_slice(&rest[..count]);
        self.taken += count;
        if self.taken == self.buffer.len() {
            *self = Self::default();
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Unpin, F: ReadFilter<S>> AsyncRead for Filtered<S, F> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { stream, filter } = self.get_mut();
        filter.poll_read(Pin::new(stream), cx, out)
    }
}

impl<S: AsyncWrite + Unpin, F: Unpin> AsyncWrite for Filtered<S, F> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
