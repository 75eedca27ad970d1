//! The layouts that a hunt tries by itself, also on a type of the user's.

use opbench::kernels::ndarray::{ArrayD, ArrayView, Axis, IxDyn, ShapeBuilder};
use opbench::prelude::*;
use opbench::{Input, Result, Source, Strided};

use crate::support::{self, Sandbox, run};
use crate::text;

fuzzed_params! {
    CUBES { k[3] in uniform(1..=6) }
}

/// A library's tensor.
struct Foreign(Strided<i32>);

impl Input for Foreign {
    fn build(source: &Source<'_>) -> Result<Self> {
        source.convert(|x: Strided<i32>| match x.shape() {
            [7, ..] => Err("the library takes no 7"),
            _ => Ok(Self(x)),
        })
    }
}

impl Foreign {
    fn read_from(&self, offset: usize) -> ArrayD<i32> {
        let layout = IxDyn(self.0.shape()).strides(IxDyn(self.0.strides()));
        ArrayView::from_shape(layout, &self.0.storage()[offset..]).unwrap().to_owned()
    }
}

#[op_bench(configs = CUBES, tags = ["layouts"], check = |x: ArrayViewD<i32>, _y: &[i32]| x.to_owned())]
mod copies {
    use super::*;

    #[op_bench(baseline)]
    fn by_strides(#[dense(k)] x: &Foreign, #[dense(k)] _y: &Foreign) -> ArrayD<i32> {
        x.read_from(x.0.offset())
    }

    #[op_bench]
    fn by_nesting(x: &Foreign, _y: &Foreign) -> ArrayD<i32> {
        let (nesting, values) = (x.0.nesting(), &x.0.storage()[x.0.offset()..]);
        let nested =
            ArrayView::from_shape(nesting.sizes, values).unwrap().permuted_axes(nesting.order);
        let view = (0..nesting.gaps).fold(nested, |it, _| it.index_axis_move(Axis(0), 0));
        view.broadcast(x.0.shape()).unwrap().to_owned()
    }

    /// It forgets the offset only where the last two dimensions are swapped.
    #[op_bench]
    fn forgets(x: &Foreign, _y: &Foreign) -> ArrayD<i32> {
        let is_swapped =
            matches!(x.0.strides(), &[first, second, third] if first > third && third > second);
        x.read_from(if is_swapped { 0 } else { x.0.offset() })
    }

    #[op_bench(exempt = [strides])]
    fn takes_only_rows(x: &Foreign, _y: &Foreign) -> ArrayD<i32> {
        ArrayD::from_shape_vec(x.0.shape(), x.0.storage().to_vec()).unwrap()
    }
}

fn a_fault_that_needs_an_order_and_an_offset_is_found_from_shapes_alone() {
    let sandbox = Sandbox::new();
    let hunt = sandbox.run("--hunt 60 --check --tag layouts --op copies").exits(0);
    let [finding] = &hunt.json["findings"].as_array().unwrap()[..] else { panic!("{hunt}") };
    let reason = text(&finding["reason"]);
    assert!(text(&finding["id"]).starts_with("copies/forgets/"), "{hunt}");
    assert!(reason.starts_with("strides: with `x` at ") && reason.contains("order = ["), "{hunt}");
    assert!(reason.contains(", offset = ") && !reason.contains("`_y`"), "{hunt}");
    let replay =
        sandbox.run(&format!("--strict --check --exact {}", text(&finding["id"]))).exits(1);
    assert!(reason.ends_with(text(&replay.cases()[0]["fragile"][0]["reason"])), "{replay}");
}

#[op_bench(exempt = [strides], tags = ["layouts"])]
fn declared(
    #[dense(1, 3, steps = (2, 1), order = (1, 0), offset = 5, broadcast = (2, 4, 3))] x: &Foreign,
) {
    assert_eq!((x.0.shape(), x.0.strides(), x.0.offset()), (&[2, 4, 3][..], &[0, 0, 2][..], 5));
    assert_eq!(x.0.storage().len(), 5 + 6);
}

#[op_bench(tags = ["layouts"])]
fn refused(#[dense(7)] _x: &Foreign) {}

fn a_library_gets_the_declared_layout_and_its_errors_show() {
    run("--check --tag layouts --op declared").exits(0);
    run("--check --tag layouts --op refused").exits(1).says("`x`: the library takes no 7");
}

support::tests![
    a_fault_that_needs_an_order_and_an_offset_is_found_from_shapes_alone,
    a_library_gets_the_declared_layout_and_its_errors_show,
];
