//! Files in a tool's result.

use std::sync::atomic::Ordering;

use serde::Deserialize as _;
use serde_json::Value;

use super::ToolContext;
use crate::message::{File, Image};

impl ToolContext {
    /// Adds a file or an image to this call's result. A tool can also return a [`File`], alone or
    /// inside its value. A step's files, and those of a call that fails, go nowhere.
    pub fn attach(&self, mut file: File) {
        if let Some(redaction) = self.turn().redaction() {
            redaction.file(&mut file);
        }
        self.call().files.lock().push((self.attempt(), file));
    }

    /// Moves the files in `result` to the call's, and leaves a mention of each.
    pub(crate) fn attach_from(&self, result: &mut Value) {
        if let Some(image) = as_image(result) {
            *result = self.mention(image);
        }
        self.attach_within(result);
    }

    fn attach_within(&self, value: &mut Value) {
        if value.get(File::KEY).is_some()
            && let Ok(file) = File::deserialize(&*value)
        {
            *value = self.mention(file);
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.attach_within(item)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| self.attach_within(field)),
            _ => {}
        }
    }

    fn mention(&self, file: File) -> Value {
        let mention = format!("[attached: {}]", file.name());
        self.attach(file);
        mention.into()
    }

    /// Takes the files that were attached, for middleware to change or for a host that has called
    /// a tool. Those of an attempt that was retried are left out.
    pub fn take_attached(&self) -> Vec<File> {
        let files = std::mem::take(&mut *self.call().files.lock());
        let last = self.call().attempts.load(Ordering::Relaxed);
        let kept = files
            .into_iter()
            .filter(|&(attempt, _)| attempt == 0 || attempt == last);
        kept.map(|(_, file)| file).collect()
    }
}

fn as_image(result: &Value) -> Option<File> {
    result.get("base64")?;
    let Ok(Image::Base64 { media_type, data }) = Image::deserialize(result) else {
        return None;
    };
    File::from_base64("image", &media_type, &data).filter(File::is_image)
}
