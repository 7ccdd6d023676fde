//! One call to the API server: its deadline, and its failure in words.

use std::time::Duration;

/// The HTTP status of an error that the API server answered with.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// One line that says what went wrong, without the content of a response that failed to decode.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("{} (HTTP {})", status.message, status.code),
        kube::Error::SerdeError(error) => format!("the answer {}", describe_json(error)),
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            format!("cannot reach the API server: {}", root_cause(error))
        }
        other => other.to_string(),
    }
}

/// The last error in the chain of sources, which for a network fault is the operating system's.
pub fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn std::error::Error {
    error.source().map_or(error, root_cause)
}

/// Says where decoding failed. serde's own text is not used, since it can quote a Secret's value.
pub fn describe_json(error: &serde_json::Error) -> String {
    let fault = if error.is_data() { "has an unexpected value" } else { "is malformed or nested too deeply" };
    format!("{fault} at line {} column {}", error.line(), error.column())
}

/// Gives one call a deadline.
pub async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(kube::Error::Service(format!("no answer within {limit:.1?}").into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoding_error_does_not_quote_the_response() {
        let error = serde_json::from_str::<u8>("\"hunter2\"").unwrap_err();
        assert_eq!(
            describe(&kube::Error::SerdeError(error)),
            "the answer has an unexpected value at line 1 column 9"
        );
    }
}
