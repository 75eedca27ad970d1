//! The manual's criterion benchmark, with a case to register.

#[opbench::op_bench(configs = { n in [8] })]
fn last(#[dense(n)] x: &[u8]) -> u8 {
    x[x.len() - 1]
}

fn registered(criterion: &mut criterion::Criterion) {
    opbench::add_to_criterion(criterion, &["tag:short"]);
}
criterion::criterion_group!(benches, registered);
criterion::criterion_main!(benches);
