use super::{Exit, output, tasks::Format};
use crate::{client::Client, domain::text};

pub async fn doctor(client: &Client, format: Format) -> Exit {
    let diagnosis = client.diagnose().await;
    output::leave_if_unread(if format.json {
        output::json(&diagnosis)
    } else {
        output::verbatim(&text::inert(&diagnosis.to_string()))
    });
    if diagnosis.is_blocked() { Exit::Failed } else { Exit::Done }
}
