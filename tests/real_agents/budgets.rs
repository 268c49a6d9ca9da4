//! Caps, held against what the model was really asked.

use crate::{lab, support::*, workers::CLAUDE};

fn endless_work(marker: &str) -> String {
    format!("RUN echo {marker} ;; ").repeat(100) + "SAY finished"
}

#[test]
fn ten_tasks_that_race_for_a_days_budget_overshoot_it_by_at_most_one_call_each() {
    let (world, marker) = (lab::world(), "racing-for-the-budget");
    let (cap, call) = (0.25, CLAUDE.cost_of_a_call.unwrap());
    world.configure(&format!("daily_budget_usd = {cap}\nmax_concurrent = 10"));

    let tasks: Vec<Task> = (0..10).map(|_| world.start([endless_work(marker).as_str()])).collect();

    for task in &tasks {
        task.wait().exits(1).notes("the budget for today is used up");
    }
    let calls = lab::requests_with(marker);
    let reported: f64 = world.records().iter().filter_map(|task| task["usage"]["cost_usd"].as_f64()).sum();
    println!("{calls} calls, ${reported:.5} reported, against a cap of ${cap}");
    assert!(reported >= cap && calls as f64 * call <= cap + 10.0 * call, "{calls} calls, ${reported}");
    world.supervise(["--new", &endless_work(marker)]).exits(1).notes("the budget for today is used up");
    assert_eq!((world.records().len(), lab::requests_with(marker)), (10, calls));
}

#[test]
fn a_run_stops_at_the_call_that_passes_its_cap_also_on_a_follow_up() {
    let world = lab::world();
    for (cap, marker) in
        [(["--max-tokens", "3000"], "capped-in-tokens"), (["--budget", "0.012"], "capped-in-dollars")]
    {
        let prompt = endless_work(marker);

        let record =
            world.supervise([cap[0], cap[1], "--json", &prompt]).exits(1).notes("an overshoot of").json();

        assert_eq!(record["turn_usage"]["output_tokens"], 3 * 50);
        assert_eq!(lab::requests_with(marker), 3);
    }
    assert_eq!(world.latest().record()["usage"]["cost_usd"], 0.03024);
}
