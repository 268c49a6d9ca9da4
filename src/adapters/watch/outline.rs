//! The keys of a YAML document and their lines, for faults that show only once it has been read.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

/// Paths such as `.limits.log_keep` and `.args[0]`, in the file's order.
#[derive(Default)]
pub struct Outline(Vec<(String, u64)>);

impl Outline {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(path, _)| path.trim_start_matches('.'))
    }

    pub fn line(&self, key: &str) -> Option<u64> {
        self.keys().zip(&self.0).find_map(|(path, (_, line))| (path == key).then_some(*line))
    }

    fn add(&mut self, path: String, line: u64, below: Self) {
        self.0.push((path.clone(), line));
        self.0.extend(below.0.into_iter().map(|(rest, line)| (format!("{path}{rest}"), line)));
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E: Error>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("YAML")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, below)) = map.next_entry::<Spanned<String>, Self>()? {
            self.add(format!(".{}", key.value), key.referenced.line(), below);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        let mut index = 0;
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.add(format!("[{index}]"), item.referenced.line(), item.value);
            index += 1;
        }
        Ok(self)
    }

    leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
