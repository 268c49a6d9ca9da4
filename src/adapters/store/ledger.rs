//! What all tasks have spent: a file for each day, with a line for each rise in a turn's cost.

use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
    path::PathBuf,
};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{StateDir, files};
use crate::domain::{
    error::{Doing, Result},
    task::TaskId,
};

#[derive(Serialize, Deserialize)]
struct Line {
    turn: String,
    /// The turn's cost so far, and how much of that is new.
    total_usd: f64,
    added_usd: f64,
}

pub struct Ledger {
    pub day: Date,
    path: PathBuf,
    spent: f64,
    /// Reports are totals, so one that is repeated after a restart adds nothing.
    totals: HashMap<String, f64>,
}

impl Ledger {
    pub fn open(state: &StateDir, day: Date) -> Result<Self> {
        let mut ledger = Self { day, path: state.spending_on(day), spent: 0.0, totals: HashMap::new() };
        // A turn can run past midnight.
        for date in [day.yesterday().unwrap_or(Date::MIN), day] {
            for line in read(state, date)? {
                ledger.spent += if date == day { line.added_usd } else { 0.0 };
                ledger.totals.insert(line.turn, line.total_usd);
            }
        }
        Ok(ledger)
    }

    /// The ledger of a new day, which still knows the turns that are under way.
    pub fn turn_to(self, state: &StateDir, day: Date) -> Result<Self> {
        let mut next = Self::open(state, day)?;
        next.totals.extend(self.totals);
        Ok(next)
    }

    pub fn spent(&self) -> f64 {
        self.spent
    }

    pub fn record(&mut self, turn: String, total_usd: f64) -> Result<()> {
        let added_usd = total_usd - self.totals.get(&turn).unwrap_or(&0.0);
        if added_usd <= 0.0 {
            return Ok(());
        }
        let line = Line { turn, total_usd, added_usd };
        let append = || {
            self.path.parent().map_or(Ok(()), files::create_directory)?;
            // The newline comes first too, in case a crash tore the line before.
            let text = format!("\n{}\n", serde_json::to_string(&line)?);
            files::private().append(true).open(&self.path)?.write_all(text.as_bytes())
        };
        append().doing("record spending in", &self.path)?;
        self.spent += added_usd;
        self.totals.insert(line.turn, total_usd);
        Ok(())
    }
}

/// Each rise in a task's cost on that day.
pub fn spent_on(state: &StateDir, day: Date) -> Result<Vec<(Option<TaskId>, f64)>> {
    let task = |line: &Line| line.turn.split_once('/')?.0.parse().ok();
    Ok(read(state, day)?.iter().map(|line| (task(line), line.added_usd)).collect())
}

fn read(state: &StateDir, day: Date) -> Result<Vec<Line>> {
    let file = state.spending_on(day);
    let bytes = match fs::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.doing("read", &file)?,
    };
    Ok(bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
