//! Tasks, approvals, undo, a terminal and a watcher run side by side, and one process is killed or frozen.
//! `CHAOS_BLOWS` and `CHAOS_SEED` choose a longer run, or another. The seed fixes the blows, not the timing.

mod blow;
mod promises;
mod review;
mod work;

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use blow::Blow;
use review::Review;
use work::Round;

use crate::support::*;

/// Every record is read after every blow, so a long run starts afresh now and then.
const BLOWS_PER_WORLD: u64 = 20;

fn number(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |value| value.parse().unwrap())
}

#[test]
fn the_promises_hold_after_every_blow() {
    let (blows, mut random) = (number("CHAOS_BLOWS", 20), fastrand::Rng::with_seed(number("CHAOS_SEED", 1)));
    let mut dealt = BTreeMap::<Blow, u64>::new();
    while let left @ 1.. = blows - dealt.values().sum::<u64>() {
        for blow in endure(left.min(BLOWS_PER_WORLD), &mut random) {
            *dealt.entry(blow).or_default() += 1;
        }
    }
    println!("{dealt:?}");
}

fn endure(blows: u64, random: &mut fastrand::Rng) -> Vec<Blow> {
    let world = World::new();
    let agent = work::install(&world);
    let (worker, onlooker) = two_sides(&world);
    let mut review = Review::new(&worker, &onlooker);
    let mut servers = [world.mcp(), world.mcp()];
    let (mut told, mut usual_length) = (Vec::new(), Duration::ZERO);
    let mut strike = |number| {
        for server in servers.iter_mut().filter(|mcp| !mcp.server.process.is_alive()) {
            *server = world.mcp();
        }
        review.keep_watching();
        let (round, [for_tasks, for_terminal]) = (Round::begin(&world, number), &mut servers);
        let (blow, delay, started) = (Blow::draw(random), usual_length.mul_f64(random.f64()), Instant::now());
        let mut told_over_mcp = Vec::new();
        thread::scope(|scope| {
            let users = [
                scope.spawn(|| round.run_and_undo(&mut told)),
                scope.spawn(|| round.run_and_approve(for_tasks, &mut told_over_mcp)),
                scope.spawn(|| work::use_terminal(&world, for_terminal)),
                scope.spawn(|| review.attempt_step()),
            ];
            thread::sleep(delay);
            blow.deal(&world, random);
            let outcomes = users.map(|user| user.join().unwrap());
            assert!(blow.may_fail_a_call() || !outcomes.contains(&None), "{outcomes:?}");
        });
        told.extend(told_over_mcp);
        usual_length = (usual_length + started.elapsed()).min(Duration::from_secs(2)) / 2;
        promises::check(&round, blow, &agent, &mut told);
        review.catch_up();
        blow
    };
    let dealt = (0..blows).map(&mut strike).collect();
    review.finish();
    world.daemon().kill();
    promises::nothing_told_is_lost(&world.records(), &told);
    dealt
}
