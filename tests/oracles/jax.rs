//! Results and derivatives recorded from JAX 0.10.2. All are small whole numbers, so they match exactly.

use opbench_kernels::Tensor;
use opbench_kernels::ops::dot_general::{self, Dims};
use opbench_kernels::ops::{spmm, spmv, to_dense};
use opbench_kernels::sparse::{Bcoo, Bcsr, Layout, SparseTensor};
use serde_json::{Value, from_value};

fn cases(op: &str, count: usize) -> Vec<Value> {
    let all = include_str!("jax_sparse.jsonl").lines().map(|line| line.parse::<Value>().unwrap());
    let cases = Vec::from_iter(all.filter(|case| case["op"] == op));
    assert_eq!(cases.len(), count);
    cases
}

fn sizes(list: &Value) -> Vec<usize> {
    from_value(list.clone()).unwrap()
}

fn floats(array: &Value) -> Vec<f64> {
    from_value(array["flat"].clone()).unwrap()
}

fn indices(array: &Value) -> Vec<u32> {
    from_value(array["flat"].clone()).unwrap()
}

fn tensor(array: &Value) -> Tensor<f64> {
    Tensor::new(&sizes(&array["shape"]), floats(array)).unwrap()
}

fn form(case: &Value) -> (Vec<usize>, Layout, usize) {
    let shape = sizes(&case["shape"]);
    let [n_batch, n_dense] = ["n_batch", "n_dense"].map(|key| case[key].as_u64().unwrap() as usize);
    let layout = Layout::new(n_batch, shape.len() - n_batch - n_dense, n_dense);
    (shape, layout, sizes(&case["data"]["shape"])[n_batch])
}

fn bcoo(case: &Value) -> Bcoo<f64> {
    let (shape, layout, nse) = form(case);
    Bcoo::new(&shape, layout, nse, indices(&case["indices"]), floats(&case["data"])).unwrap()
}

fn dims(case: &Value) -> Dims {
    let [contracting, batch] =
        ["contracting", "batch"].map(|key| from_value(case[key].clone()).unwrap());
    Dims { contracting, batch }
}

fn check_dense(x: &impl SparseTensor<f64>, case: &Value) {
    let expected = floats(&case["dense"]);
    let mut out = vec![f64::NAN; expected.len()];
    to_dense::to_dense(x, &mut out).unwrap();
    assert_eq!(out, expected, "{case}");
    assert_eq!(to_dense::reference(x).unwrap(), expected, "{case}");
}

#[test]
fn bcoo_to_dense() {
    for case in cases("bcoo_to_dense", 34) {
        check_dense(&bcoo(&case), &case);
        assert_eq!(bcoo(&case).to_dense().unwrap(), tensor(&case["dense"]));
    }
}

#[test]
fn bcsr_to_dense() {
    for case in cases("bcsr_to_dense", 6) {
        let (shape, layout, nse) = form(&case);
        let [indptr, indices] = ["indptr", "indices"].map(|key| indices(&case[key]));
        let x =
            Bcsr::<f64>::new(&shape, layout, nse, indptr, indices, floats(&case["data"])).unwrap();
        check_dense(&x, &case);
        assert_eq!(x.to_dense().unwrap(), tensor(&case["dense"]));
    }
}

#[test]
fn dot_general_and_its_derivatives() {
    for case in cases("dot_general", 7) {
        let (a, dims) = (bcoo(&case), dims(&case));
        let [b, out, cotangent, d_b, d_out] =
            ["rhs", "out", "cotangent", "tangent_rhs", "tangent_out"].map(|key| tensor(&case[key]));
        assert_eq!(dot_general::dot_general(&a, b.view(), &dims).unwrap(), out);
        assert_eq!(dot_general::reference(&a, b.view(), &dims).unwrap(), out);
        if let Ok(bcsr) = a.to_bcsr() {
            assert_eq!(dot_general::dot_general(&bcsr, b.view(), &dims).unwrap(), out);
        }
        let grads = (floats(&case["grad_data"]), tensor(&case["grad_rhs"]));
        assert_eq!(dot_general::vjp(&a, b.view(), &dims, cotangent.view()).unwrap(), grads);
        assert_eq!(
            dot_general::vjp_reference(&a, b.view(), &dims, cotangent.view()).unwrap(),
            grads
        );
        let d_values = floats(&case["tangent_data"]);
        assert_eq!(dot_general::jvp(&a, b.view(), &dims, &d_values, d_b.view()).unwrap(), d_out);
    }
}

/// The first two products are a matrix times a vector, and times a matrix of two columns.
#[test]
fn spmv_and_spmm_and_their_derivatives() {
    for (case, n) in cases("dot_general", 7).iter().zip([1, 2]) {
        let by_row = |key: &str| bcoo(case).with_values(floats(&case[key]))?.to_coo()?.to_csr();
        let [a, d_a, grad_a] =
            ["data", "tangent_data", "grad_data"].map(|key| by_row(key).unwrap());
        let [b, d_b, cotangent] = ["rhs", "tangent_rhs", "cotangent"].map(|key| floats(&case[key]));
        let mut results =
            [cotangent.len(), cotangent.len(), a.nnz(), b.len()].map(|len| vec![f64::NAN; len]);
        let [out, d_out, grad_values, grad_b] = &mut results;
        if n == 1 {
            spmv::spmv(&a, &b, out).unwrap();
            spmv::jvp(&a, &b, d_a.values(), &d_b, d_out).unwrap();
            spmv::vjp(&a, &b, &cotangent, grad_values, grad_b).unwrap();
        } else {
            spmm::spmm(&a, &b, n, out).unwrap();
            spmm::jvp(&a, &b, n, d_a.values(), &d_b, d_out).unwrap();
            spmm::vjp(&a, &b, n, &cotangent, grad_values, grad_b).unwrap();
        }
        let [out, d_out, grad_b] = ["out", "tangent_out", "grad_rhs"].map(|key| floats(&case[key]));
        assert_eq!(results, [out, d_out, grad_a.values().to_vec(), grad_b]);
    }
}
