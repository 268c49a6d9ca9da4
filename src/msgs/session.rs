pub enum SessionMsg {
    /// One line from the client.
    Received(String),
    /// The request with this id has been answered.
    Answered(u64),
}
