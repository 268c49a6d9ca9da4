use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use crate::domain::error::{Error, Result};

/// 256 random bits, as text that is safe in an address.
pub fn token() -> Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|error| Error::refused(format!("cannot make a token: {error}"), "try again"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(secret))
}
