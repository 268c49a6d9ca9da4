//! Trusting a repository, and taking that back.

use super::Context;
use crate::{
    adapters::{
        audit::Entry,
        repository::{self, real_path},
    },
    domain::{error::Result, trust::Trust},
    msgs::protocol::SetTrust,
};

pub async fn set(context: &Context, SetTrust { directory, is_trusted }: SetTrust) -> Result<Trust> {
    let (origin, settings) = (context.caller.origin(), context.settings()?);
    let directory = if is_trusted {
        origin.workspace(&directory, &settings)?
    } else {
        // It may be gone, and the next directory of that name must not inherit its trust.
        let directory = real_path(&origin.absolute(&directory));
        origin.check_allowed(&directory, &settings).map(|()| directory)?
    };
    let directory = match directory.exists() {
        true => repository::trusted_as_one(&directory, origin.environment).main,
        false => directory,
    };
    let decision = Trust { directory, is_trusted, decided_at: jiff::Timestamp::now() };
    context.services.persistence.record_trust(&decision).await?;
    context.record(None, Entry::Trust(&decision)).await;
    Ok(decision)
}
