//! Clients work on three replicas behind nginx while things break; a checker then compares what they were told with
//! what is stored. `FAULTS` and `SEED` choose the run:
//!
//! ```sh
//! FAULTS=200 cargo test --test it team::faults -- --ignored --nocapture
//! ```

mod checker;
mod clients;
mod deployment;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use self::checker::Stored;
use self::clients::Clients;
use self::deployment::{Deployment, Fault};
use super::number_from_env;

/// Each kind in turn, in an order that the seed decides.
fn schedule(random: &mut TestRng, count: usize) -> Vec<Fault> {
    let mut faults = Vec::new();
    while faults.len() < count {
        let mut round = Fault::ALL;
        round.sort_by_cached_key(|_| random.next_u32());
        faults.extend(round);
    }
    faults.truncate(count);
    faults
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn nothing_that_was_acknowledged_is_lost_or_doubled() {
    let (count, seed) = (number_from_env("FAULTS", Fault::ALL.len()), number_from_env("SEED", 1));
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &(seed as u64).to_le_bytes().repeat(4));
    let mut deployment = Deployment::start().await;
    let clients = Clients::new(deployment.nginx.client.clone());
    let started = Instant::now();

    let work = async {
        let break_things = async {
            for (index, fault) in schedule(&mut random, count).into_iter().enumerate() {
                clients.all_make_progress().await;
                // This waits for nothing: it moves the fault to another point in the clients' work.
                tokio::time::sleep(Duration::from_millis((random.next_u32() % 300).into())).await;
                eprintln!("{:>5.1} s: fault {} of {count}: {fault:?}", started.elapsed().as_secs_f32(), index + 1);
                deployment.inflict(fault, random.next_u32() as usize % 3).await;
            }
            clients.all_make_progress().await;
            clients.stop_writing();
        };
        tokio::join!(
            break_things,
            join_all((0..3).map(|writer| clients.write(writer))),
            join_all((0..4).map(|claimer| clients.claim(claimer))),
            clients.import(),
        );
        clients.wait_for_jobs_and_events(&deployment.primary.sql().await).await;
    };
    let feeds = join_all((0..clients::SUBSCRIBERS).map(|_| clients.first_connection())).await;
    tokio::select! {
        () = work => {}
        _ = join_all(feeds.into_iter().enumerate().map(|(subscriber, feed)| clients.subscribe(subscriber, feed))) => {}
    }

    let history = clients.into_history();
    eprintln!("{history}");
    let violations = checker::violations(&history, &Stored::read(&deployment.primary.sql().await).await);
    assert!(
        violations.is_empty(),
        "seed {seed}: {} violations, first {:#?}",
        violations.len(),
        checker::sample(&violations)
    );
    deployment.assert_no_replica_logged_an_error();
}
