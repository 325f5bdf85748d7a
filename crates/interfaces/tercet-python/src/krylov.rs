//! `tercet.solvers`.

use pyo3::prelude::*;
use tercet::Complex64;
use tercet::solvers::{EigsOptions, Interior, Method, Region, Which};
use tercet_dynamic::kernels::{self, Descent, Iteration, Search};
use tercet_dynamic::{Array, Either};

use crate::array::to_python;
use crate::callback::Function;
use crate::destinations::Destinations;
use crate::errors::code;
use crate::leaves::choice;
use crate::operand::array_of;
use crate::operator::Operator;
use crate::session::Backend;

/// What every solver is given beside its operator. Operators have its precision.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings<'py> {
    preconditioner: Option<Bound<'py, Operator>>,
    x0: Option<Bound<'py, PyAny>>,
    rtol: Option<f64>,
    maxiter: Option<usize>,
    backend: Backend,
    /// The device on which the operator is kept.
    home: Option<String>,
}

fn either<'a>(operator: &'a Option<Bound<'_, Operator>>) -> Option<&'a Either> {
    operator.as_ref().map(|operator| &operator.get().0)
}

impl Settings<'_> {
    fn x0(&self) -> PyResult<Option<Array>> {
        self.x0.as_ref().map(|x0| array_of(x0, "x0")).transpose()
    }

    fn backend(&self) -> Backend {
        self.backend.clone().or_at(self.home.clone())
    }
}

/// A method, with the options that only some have.
#[derive(FromPyObject)]
pub struct Stepping {
    method: String,
    atol: f64,
    restart: usize,
    damp: f64,
}

#[derive(IntoPyObject)]
pub struct Solution {
    x: Py<PyAny>,
    statuses: Vec<i8>,
    residuals: Vec<f64>,
    iterations: Vec<usize>,
    is_block: bool,
    backend: String,
}

#[pyfunction]
pub fn solve(
    stepping: Stepping,
    a: &Operator,
    b: &Bound<'_, PyAny>,
    out: Option<&Bound<'_, PyAny>>,
    settings: Settings<'_>,
) -> PyResult<Solution> {
    use Method::*;
    let Stepping { method, atol, restart, damp } = stepping;
    let methods =
        [("cg", Cg), ("minres", Minres), ("bicgstab", Bicgstab), ("gmres", Gmres), ("lsqr", Lsqr)];
    let how = Iteration {
        method: choice("method", &method, &methods)?,
        preconditioner: either(&settings.preconditioner),
        x0: settings.x0()?,
        rtol: settings.rtol,
        atol,
        maxiter: settings.maxiter,
        restart,
        damp,
    };
    let sides = array_of(b, "b")?;
    let out = Destinations::new(&method, out, 1)?;
    let found = settings
        .backend()
        .run(b.py(), |session| session.solve_iteratively(&a.0, &sides, &how, &out.arrays))?;
    Solution::new(b.py(), found, out)
}

#[pyfunction]
pub fn fista(
    a: &Operator,
    b: &Bound<'_, PyAny>,
    penalty: (f64, Option<Function>),
    out: Option<&Bound<'_, PyAny>>,
    settings: Settings<'_>,
) -> PyResult<Solution> {
    let how = Descent {
        l1: penalty.0,
        prox: penalty.1.as_ref(),
        x0: settings.x0()?,
        rtol: settings.rtol,
        maxiter: settings.maxiter,
    };
    let (sides, out) = (array_of(b, "b")?, Destinations::new("fista", out, 1)?);
    let found =
        settings.backend().run(b.py(), |session| session.fista(&a.0, &sides, &how, &out.arrays))?;
    Solution::new(b.py(), found, out)
}

impl Solution {
    fn new(py: Python<'_>, found: kernels::Solution, out: Destinations) -> PyResult<Self> {
        Ok(Self {
            x: out.deliver_one(py, found.x, to_python)?,
            statuses: found.convergence.iter().map(|end| code(end.status)).collect(),
            residuals: found.convergence.iter().map(|end| end.residual).collect(),
            iterations: found.convergence.iter().map(|end| end.iterations).collect(),
            is_block: found.is_block,
            backend: found.place.backend().to_owned(),
        })
    }
}

/// The eigenpairs that are wanted.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Wanted<'py> {
    k: usize,
    which: String,
    sigma: Option<f64>,
    interior: Option<String>,
    overlap: Option<Bound<'py, Operator>>,
    seed: u64,
    allow_unconverged: bool,
    is_resident: bool,
}

#[derive(IntoPyObject)]
pub struct Pairs {
    values: Py<PyAny>,
    vectors: Py<PyAny>,
    residuals: Vec<f64>,
    statuses: Vec<i8>,
    iterations: usize,
    backend: String,
}

#[pyfunction]
pub fn eigsh(
    py: Python<'_>,
    a: &Operator,
    wanted: Wanted<'_>,
    settings: Settings<'_>,
) -> PyResult<Pairs> {
    let ends = [
        ("SA", Which::Smallest),
        ("LA", Which::Largest),
        ("LM", Which::LargestMagnitude),
        ("SM", Which::Nearest(0.0)),
    ];
    let ways = [
        ("factorise", Interior::Factorise),
        ("factorize", Interior::Factorise),
        ("filter", Interior::Filter),
    ];
    let how = Search {
        which: wanted.sigma.map(Which::Nearest).unwrap_or(choice(
            "eigsh: which",
            &wanted.which,
            &ends,
        )?),
        interior: wanted
            .interior
            .as_deref()
            .map(|way| choice("eigsh: interior", way, &ways))
            .transpose()?,
        overlap: either(&wanted.overlap),
        preconditioner: either(&settings.preconditioner),
        x0: settings.x0()?,
        rtol: settings.rtol,
        maxiter: settings.maxiter,
        seed: wanted.seed,
        allow_unconverged: wanted.allow_unconverged,
    };
    let Wanted { k, is_resident, .. } = wanted;
    Pairs::new(py, settings.backend().run(py, |session| session.eigsh(&a.0, k, &how, is_resident))?)
}

impl Pairs {
    fn new(py: Python<'_>, found: kernels::Pairs) -> PyResult<Self> {
        Ok(Self {
            values: to_python(py, found.values)?,
            vectors: to_python(py, found.vectors)?,
            statuses: (0..found.residuals.len())
                .map(|index| code(found.statuses.get(index)))
                .collect(),
            residuals: found.residuals,
            iterations: found.iterations,
            backend: found.place.backend().to_owned(),
        })
    }
}

/// The eigenpairs that are wanted of an operator that need not be Hermitian.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Sought {
    k: usize,
    which: String,
    sigma: Option<[f64; 2]>,
    ncv: Option<usize>,
    seed: u64,
    allow_unconverged: bool,
    is_resident: bool,
}

#[pyfunction]
pub fn eigs(
    py: Python<'_>,
    a: &Operator,
    sought: Sought,
    settings: Settings<'_>,
) -> PyResult<Pairs> {
    let regions = [
        ("LM", Region::LargestMagnitude),
        ("SM", Region::Nearest(Complex64::ZERO)),
        ("LR", Region::LargestReal),
        ("SR", Region::SmallestReal),
        ("LI", Region::LargestImaginary),
        ("SI", Region::SmallestImaginary),
    ];
    let region = choice("eigs: which", &sought.which, &regions)?;
    let region = sought.sigma.map_or(region, |[re, im]| Region::Nearest(Complex64::new(re, im)));
    let options = EigsOptions::default()
        .which(region)
        .seed(sought.seed)
        .allow_unconverged(sought.allow_unconverged);
    let options = sought.ncv.into_iter().fold(options, EigsOptions::ncv);
    let options = settings.rtol.into_iter().fold(options, EigsOptions::rtol);
    let options = settings.maxiter.into_iter().fold(options, EigsOptions::maxiter);
    Pairs::new(
        py,
        settings
            .backend()
            .run(py, |session| session.eigs(&a.0, sought.k, &options, sought.is_resident))?,
    )
}
