//! The byte stream under TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

const READ_AHEAD: usize = 64 << 10;

/// rustls reads 4 KiB at a time, which would be 500 system calls for a 2 MB review. Unlike a
/// `BufReader`, this holds no memory while the connection waits.
pub fn with_read_ahead(stream: TcpStream) -> impl AsyncRead + AsyncWrite + Unpin {
    let (reader, writer) = stream.into_split();
    tokio::io::join(ReadAhead { reader, buffer: Vec::new(), taken: 0 }, writer)
}

struct ReadAhead {
    reader: OwnedReadHalf,
    buffer: Vec<u8>,
    taken: usize,
}

impl AsyncRead for ReadAhead {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { reader, buffer, taken } = self.get_mut();
        if buffer.is_empty() {
            ready!(reader.as_ref().poll_read_ready(cx))?;
            let mut fresh = Vec::with_capacity(READ_AHEAD);
            ready!(tokio_util::io::poll_read_buf(Pin::new(reader), cx, &mut fresh))?;
            *buffer = fresh;
        }
        let count = (buffer.len() - *taken).min(out.remaining());
        out.put_slice(&buffer[*taken..][..count]);
        *taken += count;
        if *taken == buffer.len() {
            (*buffer, *taken) = (Vec::new(), 0);
        }
        Poll::Ready(Ok(()))
    }
}
