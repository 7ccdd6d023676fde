//! A loopback proxy between a reconciler and the test's API server. It passes every request on
//! unchanged, but can hold back writes, or the news of a watch.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, future};
use gatewright_testkit::{Api, chart, scratch};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use serde_json::json;
use tempfile::TempDir;

#[derive(Default)]
pub struct Controls {
    /// How many more writes may pass. Leases and events do not count.
    pub allowance: AtomicUsize,
    /// The paths of the writes that the API server has answered.
    pub answered: Mutex<Vec<String>>,
    /// The plural of the resource whose watches fall silent.
    pub silenced: OnceLock<&'static str>,
}

pub struct Gate {
    pub controls: Arc<Controls>,
    folder: TempDir,
    _runtime: tokio::runtime::Runtime,
}

impl Gate {
    pub fn before(identity: &Api) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let controls = Arc::new(Controls::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let kubeconfig = json!({"current-context": "gate",
            "contexts": [{"name": "gate", "context": {"cluster": "gate", "user": "gate", "namespace": chart::NAMESPACE}}],
            "users": [{"name": "gate", "user": {}}],
            "clusters": [{"name": "gate", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}]});
        let client = runtime.block_on(async { identity.client() });
        let router = axum::Router::new().fallback(forward).with_state((client, Arc::clone(&controls)));
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        runtime.spawn(axum::serve(listener, router).into_future());
        let gate = Self { controls, folder: scratch(), _runtime: runtime };
        std::fs::write(gate.kubeconfig(), kubeconfig.to_string()).unwrap();
        gate
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    pub fn writes(&self) -> usize {
        self.controls.answered.lock().unwrap().len()
    }
}

async fn forward(
    State((client, controls)): State<(kube::Client, Arc<Controls>)>,
    request: Request,
) -> Response {
    let (mut parts, body) = request.into_parts();
    parts.headers.remove(http::header::HOST);
    let uri = parts.uri.to_string();
    let is_write = parts.method != Method::GET && !uri.contains("/leases") && !uri.contains("/events");
    let Ok(body) = body.collect().await else { return StatusCode::BAD_REQUEST.into_response() };
    if is_write && controls.allowance.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err() {
        return future::pending().await;
    }
    let Ok(response) = client.send(Request::from_parts(parts, body.to_bytes().into())).await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    controls.answered.lock().unwrap().extend(is_write.then(|| uri.clone()));
    response.map(|body| {
        let is_shown = move || {
            !uri.contains("watch=true")
                || controls.silenced.get().is_none_or(|plural| !uri.contains(&format!("/{plural}?")))
        };
        Body::from_stream(body.into_data_stream().filter(move |_| future::ready(is_shown())))
    })
}
