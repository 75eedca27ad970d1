//! Choosing what the page shows.

use super::*;

#[test]
#[ignore = "needs chromium"]
fn a_reader_can_sort_filter_and_plot() {
    let mut results = fixture();
    results.cases.extend(group("dot", "n=160,k=1", 1280, 900.0, 0.5));
    results.cases.extend(group("dot", "n=16,k=2", 128, 100.0, 2.0));
    let script = r##"
        const seen = {rows: ids().length, failures: $("#failures").innerText};
        seen.machine = $("#machine").innerText;
        seen.changes = texts("#changes .intervals > div > :last-child")[0];
        set("#show", "skipped"); seen.skipped = ids().length; set("#show", "all");
        sortBy("time"); seen.fastest = ids()[0];
        sortBy("time"); seen.slowest = ids()[0];
        set("#filter", "n=16 -base"); seen.filtered = ids();
        set("#filter", "no such thing"); seen.none = [ids(), $("#plots").hidden];
        set("#filter", "fast dot"); set("#op", "dot");
        const order = (chart) => leftToRight(chart).map(hover);
        seen.default_axis = $("#parameter").value;
        set("#parameter", "n"); seen.by_n = order("#time-chart"); seen.rates = order("#rate-chart");
        set("#parameter", "k"); seen.by_k = order("#time-chart");
        set("#scatter-y", "speed-up"); seen.scatter = order("#scatter-chart");
        seen.speed_ups = texts("#speed-ups .intervals > div > :nth-child(3)");
        return seen;"##;
    let seen = browse(&results, script);
    let [small, large] = ["dot/fast/n=16,k=2", "dot/fast/n=160,k=1"];
    let tips = |a, b| json!([format!("{small}\n{a}"), format!("{large}\n{b}")]);
    assert_eq!([&seen["rows"], &seen["skipped"]], [8, 1]);
    assert!(
        seen["failures"].as_str().unwrap().contains("expected 2.5\nCopy\ncargo bench"),
        "{seen:#}"
    );
    assert!(seen["machine"].as_str().unwrap().contains("Example GPU"));
    assert_eq!(seen["changes"], "+10.0% [+8.9%, +11.1%] slower");
    assert_eq!(
        [&seen["fastest"], &seen["slowest"]],
        ["dot/base/n=16,k=2", &results.cases[0].id.to_string()]
    );
    assert_eq!(seen["filtered"], json!([small]));
    assert_eq!(seen["none"], json!([[], true]));
    assert_eq!(seen["default_axis"], "bytes moved");
    assert_eq!(seen["by_n"], tips("200 ns", "450 ns"));
    assert_eq!(seen["by_k"][0], seen["by_n"][1]);
    assert_eq!(seen["rates"], tips("0.640", "2.84"));
    assert_eq!(seen["scatter"], tips("0.500×", "2.00×"));
    let speed_ups = ["2.00× [1.90×, 2.11×] faster", "0.500× [0.476×, 0.526×] slower"];
    assert_eq!(seen["speed_ups"], json!(speed_ups));
}

#[test]
#[ignore = "needs chromium"]
fn the_answers_come_first_and_lead_to_their_cases() {
    let script = r##"
        const seen = {order: all("body > :not([hidden])").map((it) => it.id).filter(Boolean).slice(0, 3)};
        seen.winner = texts("#winners li")[1];
        press("#winners", "fast loses"); seen.losses = ids();
        seen.focus = document.activeElement.ariaLabel;
        press("#regressions", "1 slower"); seen.slower = ids().length;
        $("#reset").click(); seen.restored = ids().length;
        set("#chart-op", "gemm");
        seen.map = all("#map tr").map((row) => [...row.children].map((it) => it.textContent));
        press("#map", "base"); seen.cell = ids();
        return seen;"##;
    let seen = browse(&two_axes(), script);
    assert_eq!(seen["order"], json!(["failures", "regressions", "winners"]));
    assert!(seen["winner"].as_str().unwrap().starts_with("gemm: fast wins 3 of 5"), "{seen:#}");
    assert_eq!(seen["losses"], json!(["gemm/fast/m=64,n=128", "gemm/fast/m=4,n=8"]));
    assert_eq!(seen["focus"], "Cases");
    assert_eq!([&seen["slower"], &seen["restored"]], [1, 14]);
    let map = [
        ["", "m=4", "m=64", "m=512"],
        ["n=8", "base 4.00×", "fast 2.00×", "fast 2.00×"],
        ["n=128", "", "base 4.00×", "fast 2.00×"],
    ];
    assert_eq!(seen["map"], json!(map));
    assert_eq!(seen["cell"], json!(["gemm/base/m=4,n=8", "gemm/fast/m=4,n=8"]));
}

#[test]
#[ignore = "needs chromium"]
fn the_view_is_in_the_address_and_back_restores_it() {
    let script = r##"
        const look = () => [$("#chart-op").value, points("#time-chart")[0].split("/")[0], $("#filter").value, ids()[0]];
        if (!top.before) {
            set("#chart-op", "gemm"); set("#filter", "fast"); sortBy("time"); sortBy("time");
            top.before = look();
            location.assign("away.html");
            await event("never");
        }
        const seen = {before: top.before, back: look(), address: location.hash};
        press("#winners", "fast loses"); history.back(); await event("popstate"); seen.after_a_button = look();
        location.hash = "op=gemm&filter=m%3D4"; await event("hashchange");
        return {...seen, shared: ids()};"##;
    let seen = browse(&two_axes(), script);
    assert_eq!(seen["before"], json!(["gemm", "gemm", "fast", "gemm/fast/m=64,n=128"]));
    assert_eq!([&seen["back"], &seen["after_a_button"]], [&seen["before"]; 2]);
    assert_eq!(seen["address"], "#chart-op=gemm&filter=fast&sort=-time");
    assert_eq!(seen["shared"], json!(["gemm/base/m=4,n=8", "gemm/fast/m=4,n=8"]));
}

#[test]
#[ignore = "needs chromium"]
fn the_filter_finds_what_the_page_prints() {
    let mut results = two_axes();
    let others = [
        "cat/fast_too/shape=[1,2],file=my data.mtx",
        "cat/t[LANES=8,k=2]/shape=[1,2,3],file=my.mtx",
    ];
    results.cases.extend(others.map(|id| case(id, 123.0)));
    let terms = [
        ("m=64,n=128", 2),
        ("n=8,m=4.", 2),
        ("m=6", 0),
        ("op=gemm contender=fast", 5),
        ("op=cat contender=fast", 0),
        ("gemm/fast/m=4,n=8", 1),
        ("id=gemm/fast/m=4,n=8", 1),
        ("shape=[1,2]", 1),
        ("t[LANES=8,k=2]", 1),
        ("LANES=8", 1),
        (r#""file=my data.mtx""#, 1),
        ("123.00 ns", 2),
        ("4.00× to base", 2),
        ("op=gemm -check=ok", 5),
    ];
    let script = format!(
        r##"
        const seen = {{counts: {}.map((term) => filtered(term).length), missed: []}};
        for (const row of (filtered(""), all("#cases tbody tr"))) {{
            const printed = [...row.cells].map((cell) => cell.textContent.replaceAll("\n", " "));
            seen.missed.push(...printed.filter((text) => !filtered(text).includes(row.title)));
        }}
        filtered("nonsense"); seen.nothing = $("#nothing").innerText;
        set("#op", "cat"); filtered("m=4"); seen.hidden = $("#nothing").innerText;
        press("#nothing", "Show"); seen.shown = [ids().length, $("#nothing").hidden];
        return seen;"##,
        json!(terms.map(|(term, _)| term))
    );
    let seen = browse(&results, &script);
    assert_eq!(seen["counts"], json!(terms.map(|(_, count)| count)));
    assert_eq!(seen["missed"], json!([]));
    assert_eq!(seen["nothing"], "No case matches “nonsense”. Clear the filter");
    assert_eq!(seen["hidden"], "The other controls hide every case that matches. Show those 2");
    assert_eq!(seen["shown"], json!([2, true]));
}

#[test]
#[ignore = "needs chromium"]
fn typing_does_not_move_the_page() {
    let script = r##"
        const tops = (section) => {
            set("#filter", "");
            scrollBy(0, $(section).getBoundingClientRect().top - 100);
            return ["gemm", "gemm m", "gemm m=", "gemm m=5", "gemm m=512"].map((text) => {
                set("#filter", text);
                return Math.round($($(section).hidden ? "#table" : section).getBoundingClientRect().top);
            });
        };
        return {table: tops("#table"), plots: tops("#plots")};"##;
    let seen = browse(&two_axes(), script);
    assert_eq!([&seen["table"], &seen["plots"]], [&json!([100, 100, 100, 100, 100]); 2]);
}
