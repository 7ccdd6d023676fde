//! Reading an AdmissionReview in one pass.

use std::borrow::Cow;

use gatewright_api::Kind;
use gatewright_k8s::json::{Cursor, JsonError};
use gatewright_k8s::{Path, quoted};
use gatewright_policy::codes::request::REQUEST_MALFORMED;
use gatewright_policy::{Finding, Object};

const API_VERSION: &str = "admission.k8s.io/v1";
/// The API server sends UUIDs. The cap keeps an answer small whatever it echoes.
const LONGEST_UID: usize = 1024;

#[derive(Default)]
pub struct Request<'a> {
    pub uid: Cow<'a, str>,
    pub sub_resource: Cow<'a, str>,
    group: Cow<'a, str>,
    resource: Cow<'a, str>,
    operation: Cow<'a, str>,
    object: Option<Object<'a>>,
    old_object: Option<Object<'a>>,
}

pub enum Operation<'a> {
    /// A CREATE, or with an old object an UPDATE.
    Write {
        new: &'a Object<'a>,
        old: Option<&'a Object<'a>>,
    },
    Delete(&'a Object<'a>),
    Connect,
}

pub enum ReviewedKind {
    Custom(Kind),
    Pod,
    Other,
}

fn malformed(message: impl Into<String>) -> Finding {
    REQUEST_MALFORMED.at(Path::root(), message)
}

impl<'a> Request<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, Finding> {
        let text = simdutf8::basic::from_utf8(body).map_err(|_| malformed("the body is not UTF-8"))?;
        let (mut request, mut api_version) = (Self::default(), Cow::default());
        Cursor::whole(text, |cursor| {
            cursor.object(|cursor, key| match key {
                "apiVersion" => cursor.string().map(|version| api_version = version),
                "request" => cursor.object(|cursor, key| request.read_field(cursor, key)),
                _ => cursor.skip(),
            })
        })?;
        if !(1..=LONGEST_UID).contains(&request.uid.len()) {
            return Err(malformed("the body has no usable request.uid"));
        }
        if !api_version.is_empty() && api_version != API_VERSION {
            return Err(malformed(format!(
                "the review's apiVersion is {}, not {API_VERSION}",
                quoted(&api_version)
            )));
        }
        Ok(request)
    }

    fn read_field(&mut self, cursor: &mut Cursor<'a>, key: &str) -> Result<(), JsonError> {
        match key {
            "uid" => self.uid = cursor.string()?,
            "operation" => self.operation = cursor.string()?,
            "subResource" => self.sub_resource = cursor.string()?,
            "resource" => cursor.object(|cursor, key| match key {
                "group" => cursor.string().map(|group| self.group = group),
                "resource" => cursor.string().map(|resource| self.resource = resource),
                _ => cursor.skip(),
            })?,
            "object" | "oldObject" if cursor.null() => {}
            "object" => self.object = Some(Object::read(cursor, self.old_object.as_ref())?),
            "oldObject" => self.old_object = Some(Object::read(cursor, self.object.as_ref())?),
            _ => cursor.skip()?,
        }
        Ok(())
    }

    pub fn operation(&self) -> Result<Operation<'_>, Finding> {
        let lacks =
            |field| malformed(format!("{} needs request.{field}, which is null or absent", self.operation));
        let new = || self.object.as_ref().ok_or_else(|| lacks("object"));
        let old = || self.old_object.as_ref().ok_or_else(|| lacks("oldObject"));
        match &*self.operation {
            "CREATE" => Ok(Operation::Write { new: new()?, old: None }),
            "UPDATE" => Ok(Operation::Write { new: new()?, old: Some(old()?) }),
            "DELETE" => old().map(Operation::Delete),
            "CONNECT" => Ok(Operation::Connect),
            other => Err(malformed(format!("the operation {} is unknown", quoted(other)))),
        }
    }

    /// The resource says what the object is, whichever path it came to. `expected` stands in when a
    /// request names none.
    pub fn reviewed_kind(&self, expected: Option<Kind>) -> ReviewedKind {
        let is_it = |kind: &Kind| kind.plural() == self.resource && kind.group().name() == self.group;
        match (&*self.group, &*self.resource) {
            (_, "") => expected.map_or(ReviewedKind::Pod, ReviewedKind::Custom),
            ("", "pods") => ReviewedKind::Pod,
            _ => Kind::ALL.into_iter().find(is_it).map_or(ReviewedKind::Other, ReviewedKind::Custom),
        }
    }
}

/// Finds `request.uid` in a body that is broken, cut short or too deep to read: without it the API
/// server would take our denial for a failed call. Only strings and brackets are looked at.
pub fn recover_uid(body: &[u8]) -> String {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(&byte) = body.get(at) {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => {
                let value = body[at..]
                    .strip_prefix(br#""uid""#)
                    .and_then(|rest| rest.trim_ascii_start().strip_prefix(b":"));
                if let Some(value) = value.filter(|_| depth == 2) {
                    let mut strings =
                        serde_json::Deserializer::from_slice(&value[..value.len().min(LONGEST_UID)])
                            .into_iter();
                    return strings.next().and_then(Result::ok).unwrap_or_default();
                }
                at += 1;
                while let Some(&inner) = body.get(at).filter(|inner| **inner != b'"') {
                    at += if inner == b'\\' { 2 } else { 1 };
                }
            }
            _ => {}
        }
        at += 1;
    }
    String::new()
}
