//! Changing who is paired. The gate has already let the caller in.

use super::Context;
use crate::{
    adapters::{audit::Entry, store},
    domain::{
        error::Result,
        pairing::{Change, Standing},
    },
    msgs::protocol::{Admit, ChangePairing},
};

pub async fn admit(context: &Context, call: Admit) -> Result<Standing> {
    if call == Admit::ToSponsor {
        context.services.sponsors.add(&context.visitor);
    }
    Ok(context.standing.clone())
}

/// Nothing is awaited between the read and the write, so two changes cannot cross.
pub async fn change(context: &Context, ChangePairing(change): ChangePairing) -> Result<()> {
    let state = &context.services.state;
    let (action, labels) = match &change {
        Change::Add(clients) => ("pair", clients.iter().map(|client| client.label.clone()).collect()),
        Change::Revoke(label) => ("revoke", vec![label.clone()]),
        Change::Unbind(label) => ("unbind", vec![label.clone()]),
        Change::Unpair => ("unpair", Vec::new()),
    };
    let after = match change {
        // This is also the way out of a damaged file.
        Change::Unpair => None,
        change => store::pairing::load(state)?.unwrap_or_default().after(change)?,
    };
    store::pairing::save(state, after)?;
    context.record(None, Entry::Pairing { action, labels: &labels }).await;
    Ok(())
}
