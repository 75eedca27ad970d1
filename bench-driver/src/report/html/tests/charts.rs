//! What the charts and the map show.

use super::*;

#[test]
#[ignore = "needs chromium"]
fn scaling_is_charted_and_best_variants_are_named() {
    let mut results = run(&["dot/a[k=2]/threads=1", "dot/a[k=2]/threads=4", "sum/a/n=1"]);
    for (case, speed_up) in results.cases.iter_mut().zip([1.0, 3.0]) {
        case.scaling = Some(Scaling {
            from_threads: 1,
            speed_up,
            interval: Some([speed_up * 0.9, speed_up * 1.1]),
            efficiency: 0.5 + 0.5 / speed_up,
        });
        case.variant = ranked("a", Rank::Best, Some(1.0));
    }
    let script = r##"
        const seen = {scaling: leftToRight("#scaling-chart").map(hover), best: $("#tuning").innerText};
        set("#scaling-y", "efficiency"); seen.efficiency = points("#scaling-chart")[1];
        set("#op", "sum"); seen.hidden = [$("#scaling").hidden, $("#tuning").hidden];
        return seen;"##;
    let seen = browse(&results, script);
    assert_eq!(
        seen["scaling"],
        json!(["dot/a[k=2]/threads=1\n1.00×", "dot/a[k=2]/threads=4\n3.00×"])
    );
    assert_eq!(seen["efficiency"], "dot/a[k=2]/threads=4\n67%");
    assert!(seen["best"].as_str().unwrap().contains("best for all 2 configs: a[k=2]"), "{seen}");
    assert_eq!(seen["hidden"], json!([true, true]));
}

#[test]
#[ignore = "needs chromium"]
fn named_values_keep_the_order_of_the_configs() {
    let ids = ["dot/a/size=small", "dot/a/size=medium", "dot/a/size=large"];
    let script =
        r##"return {ids: leftToRight("#time-chart").map((it) => hover(it).split("\n")[0])};"##;
    assert_eq!(browse(&run(&ids), script)["ids"], json!(ids));
}

#[test]
#[ignore = "needs chromium"]
fn the_roofline_has_a_roof_for_each_level_and_a_point_for_each_case() {
    let mut cases =
        [group("gemm", "n=8", 800, 100.0, 0.5), group("gemm", "n=80", 80_000, 1e4, 0.5)].concat();
    for (case, level) in cases.iter_mut().zip(["L1", "L1", "L2", "L2"]) {
        let (dtype, gflops) = (Some("f32".to_owned()), Some(100.0));
        case.flops = case.bytes.map(|bytes| 4.0 * bytes as f64);
        case.roof = Some(Roof {
            name: "f32".into(),
            share: 0.32,
            threads: 1,
            level: level.into(),
            gbps: 50.0,
            dtype,
            gflops,
        });
    }
    let script = r##"return {points: points("#roofline"), keys: texts("#roofline .key"), hidden: $("#roofline").hidden};"##;
    let seen = browse(&Results { cases, ..run(&[]) }, script);
    assert_eq!(seen["points"][3], "gemm/fast/n=80\n32% of the f32 roof");
    assert_eq!(
        seen["keys"],
        json!(["L1", "L2"].map(|it| format!("{it}, f32, 1 thread: 50.0 GB/s, 100 GFLOP/s")))
    );
    assert_eq!(seen["hidden"], false);
}

/// Ten variants of `t` and a baseline, at two sizes. The best variant differs between the sizes.
fn tuned() -> Results {
    let mut cases = Vec::new();
    for (n, best) in [(8, 0), (16, 9)] {
        cases.push(case(&format!("op/base/n={n}"), 500.0));
        cases.extend((0..10).map(|k| Record {
            variant: ranked("t", if k == best { Rank::Best } else { Rank::Finalist }, None),
            ..case(
                &format!("op/t[k={k}]/n={n}"),
                if k == best { 50.0 } else { 100.0 + 30.0 * f64::from(k) },
            )
        }));
    }
    Results { cases, ..run(&[]) }
}

#[test]
#[ignore = "needs chromium"]
fn a_line_joins_one_contender_and_a_tuned_function_shows_its_best_variant() {
    let script = r##"
        // For each line, the contenders of the points that it passes through.
        const joined = () => all("#time-chart .line").map((line) => {
            const isOnLine = (it) => line.getAttribute("d").split(/[ML]/).includes(`${it.cx.baseVal.value},${it.cy.baseVal.value}`);
            return distinct(all("#time-chart circle").filter(isOnLine).map((it) => hover(it).split("/")[1]));
        });
        const seen = {best: texts("#legend > span"), rows: ids().length, best_lines: joined()};
        set("#variants", "all");
        const colors = all("#legend .dot").map((it) => getComputedStyle(it).backgroundColor);
        return {...seen, lines: texts("#time-chart .line"), colors: distinct(colors).length, joined: joined()};"##;
    let seen = browse(&tuned(), script);
    assert_eq!(seen["best"], json!(["base", "t (best variant)"]));
    assert_eq!(seen["rows"], 4);
    assert_eq!(seen["best_lines"], json!([["base"], ["t[k=0]", "t[k=9]"]]));
    let names = Vec::from_iter(tuned().cases.into_iter().take(11).map(|it| it.contender));
    assert_eq!([&seen["lines"], &seen["colors"]], [&json!(names), &json!(11)]);
    assert!(
        seen["joined"]
            .as_array()
            .unwrap()
            .iter()
            .skip(2)
            .take(8)
            .zip(&names[2..])
            .all(|(line, name)| *line == json!([name])),
        "{seen}"
    );
}

#[test]
#[ignore = "needs chromium"]
fn each_chart_says_what_its_own_dashes_mean() {
    let ids = ["n=8,threads=1", "n=8,threads=2", "n=16,threads=1", "n=16,threads=2"];
    let scaling =
        Some(Scaling { from_threads: 1, speed_up: 1.5, interval: None, efficiency: 0.75 });
    let cases = ids.map(|it| Record { scaling, ..case(&format!("op/a/{it}"), 100.0) }).into();
    let script = r##"
        set("#parameter", "n");
        const dash = (it) => it.getAttribute("stroke-dasharray");
        const meanings = (chart) => all(`${chart} .line`).map((line) =>
            [line.textContent, all(`${chart} .key`).find((key) => dash(key.querySelector("path")) === dash(line)).textContent]);
        return {time: meanings("#time-chart"), scaling: meanings("#scaling-chart"), shared: all("#legend path").length};"##;
    let seen = browse(&Results { cases, ..run(&[]) }, script);
    assert_eq!(seen["time"], json!([["a threads=1", "threads=1"], ["a threads=2", "threads=2"]]));
    assert_eq!(seen["scaling"], json!([["a n=8", "n=8"], ["a n=16", "n=16"]]));
    assert_eq!(seen["shared"], 0);
}

#[test]
#[ignore = "needs chromium"]
fn a_speed_up_names_its_baseline_and_what_differs() {
    let shared = (0..12).map(|at| format!("parameter{at}=1000,")).collect::<String>();
    let groups = [7, 100].map(|n| group("spmm", &format!("{shared}n={n}"), 8, 100.0, 0.5));
    let script = r##"
        const labels = all("#speed-ups .intervals > div > :first-child").slice(0, 2);
        return {starts: labels.map((it) => it.innerText.split(" parameter0")[0]), cut: labels.some((it) => it.scrollWidth > it.clientWidth)};"##;
    let seen = browse_on(1280, false, &Results { cases: groups.concat(), ..run(&[]) }, script);
    assert_eq!(seen["starts"], json!(["spmm: fast over base n=7", "spmm: fast over base n=100"]));
    assert_eq!(seen["cut"], false);
}

#[test]
#[ignore = "needs chromium"]
fn a_map_holds_counts_or_ratios_and_names_all_that_tie() {
    let mut cases = Vec::new();
    for (config, ns) in [
        ("m=1,n=1,k=1", 50.0),
        ("m=1,n=1,k=2", 100.0),
        ("m=2,n=1,k=1", 50.0),
        ("m=1,n=2,k=1", 100.0),
    ] {
        cases.extend(
            [("a", 100.0), ("b", ns), ("c", 400.0)]
                .map(|(name, ns)| case(&format!("op/{name}/{config}"), ns)),
        );
    }
    let script = r##"
        const cells = () => texts("#map td button");
        set("#map-x", "m"); set("#map-y", "n");
        const seen = {counts: cells()};
        set("#filter", "k=1"); seen.ratios = cells();
        set("#filter", "n=2 contender=c"); seen.loses = cellUnder("loses", $("#cases tbody tr")).textContent;
        return seen;"##;
    let seen = browse(&Results { cases, ..run(&[]) }, script);
    assert_eq!(
        seen["counts"],
        json!(["b in 1 of 2, a and b level in 1 of 2", "b in 1 of 1", "a and b level in 1 of 1"])
    );
    assert_eq!(seen["ratios"], json!(["b 2.00×", "b 2.00×", "a and b level"]));
    assert_eq!(seen["loses"], "4.00× to a and b");
}
