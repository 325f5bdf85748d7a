//! Plane waves: their basis, their transforms and the Hamiltonian.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use tercet::planewave::{self, Waves};
use tercet::tb::Lattice;
use tercet_dynamic::kernels::planewave::{self as kernels, Hamiltonian};
use tercet_dynamic::shape::{Shape, Tuple, joined};
use tercet_dynamic::{Array, ElementType, Result, Session};

use crate::array::Description;
use crate::device::{Device, call, make};
use crate::operator::{Operator, Origin, State};
use crate::pointers::{count, create, free, required, slice};
use crate::status::{Status, guard, refuse};

/// Plane waves, and the grid on which they are sampled.
pub struct Basis {
    plain: planewave::Basis,
    miller: Vec<[i32; 3]>,
    /// With the three axes reversed, for grids in Fortran's order.
    mirrored: OnceLock<tercet::Result<planewave::Basis>>,
}

fn lattice_of(vectors: &[f64]) -> Result<Lattice> {
    Ok(Lattice::new(vectors.as_chunks::<3>().0)?)
}

impl Basis {
    /// Refuses coefficients that are not `(…, waves)`, and returns the shape of their bands.
    fn bands<'a>(&self, coefficients: &'a Array) -> Result<&'a [usize]> {
        match coefficients.shape() {
            [bands @ .., waves] if *waves == self.miller.len() => Ok(bands),
            shape => {
                refuse!("coefficients must be (..., {}), not {}.", self.miller.len(), Tuple(shape))
            }
        }
    }

    /// Refuses a grid that is not these bands on the basis's. Returns it in the order in which it lies, with the basis for that.
    fn as_it_lies(
        &self,
        name: &str,
        bands: &[usize],
        grid: Array,
    ) -> Result<(&planewave::Basis, Array)> {
        let wanted = joined([bands, &self.plain.shape()]);
        if *grid.shape() != *wanted {
            refuse!("{name} must have the shape {}, not {}.", Tuple(&wanted), Tuple(grid.shape()));
        }
        let turned = grid.moved(&[-1, -3], &[-3, -1])?;
        if grid.layout().is_contiguous() || !turned.layout().is_contiguous() {
            return Ok((&self.plain, grid));
        }
        let mirrored = self.mirrored.get_or_init(|| {
            let miller: Vec<_> = self.miller.iter().map(|&[h, k, l]| [l, k, h]).collect();
            let [a, b, c] = self.plain.shape();
            planewave::Basis::new(&miller, [c, b, a])
        });
        Ok((mirrored.as_ref().map_err(Clone::clone)?, turned))
    }
}

/// Has `work` write `y` from `x`, or a stand-in for `y` if the two overlap.
fn fill<'a>(
    session: &'a Session<'a>,
    x: &Array,
    (y, element): (Array, ElementType),
    work: impl FnOnce(&tercet::Context, &mut Array) -> Result<()>,
) -> Result<()> {
    let spec = (Shape::from(y.shape()), element);
    let (site, mut outputs) = session.prepare("tercet", &[x], &[spec], &[y], || Ok(None))?;
    work(&site.context, &mut outputs.targets[0])?;
    outputs.finish(session).map(drop)
}

fn state(own: Hamiltonian) -> Result<State> {
    Ok(State { operator: own.operator()?, origin: Origin::Hamiltonian(own) })
}

fn with_hamiltonian<O>(
    device: &Device,
    given: Option<&Operator>,
    work: impl FnOnce(&Hamiltonian) -> Result<O>,
) -> Result<O> {
    match &device.operator("hamiltonian", given)?.origin {
        Origin::Hamiltonian(own) => work(own),
        _ => refuse!("hamiltonian must come from tercet_hamiltonian_create."),
    }
}

/// Lists the plane waves with |k + G|^2 / 2 <= cutoff, by ascending energy: three Miller indices and that energy
/// for each. `lattice` holds three vectors, one after another, and `k` is fractional. It sets `count` to their
/// number. With a `capacity` of 0 it does only that, and any other that is too small is an error.
///
/// # Safety
/// `lattice` must hold nine numbers, and `k` three. `miller` and `kinetic` must have room for `capacity` waves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_plane_waves(
    lattice: *const f64,
    k: *const f64,
    cutoff: f64,
    capacity: i64,
    miller: *mut i32,
    kinetic: *mut f64,
    count: Option<&mut MaybeUninit<i64>>,
) -> Status {
    guard("tercet_plane_waves", || {
        let (capacity, place) = (self::count("capacity", capacity)?, required("count", count)?);
        // SAFETY: by the caller's word.
        let (lattice, k) = unsafe { (slice("lattice", lattice, 9)?, slice("k", k, 3)?) };
        let waves = Waves::new(&lattice_of(lattice)?, [k[0], k[1], k[2]], cutoff)?;
        let len = waves.kinetic.len();
        place.write(len as i64);
        if capacity == 0 {
            return Ok(());
        } else if capacity < len {
            refuse!("there are {len} waves, but capacity is {capacity}.");
        } else if miller.is_null() || kinetic.is_null() {
            refuse!("miller or kinetic is NULL.");
        }
        // SAFETY: both have room, by the caller's word.
        unsafe {
            miller.copy_from(waves.miller.as_ptr().cast(), 3 * len);
            kinetic.copy_from(waves.kinetic.as_ptr(), len);
        }
        Ok(())
    })
}

/// Finds the smallest quick grid on which no product of two waves below the cutoff is aliased, at any k-point.
///
/// # Safety
/// `lattice` must hold nine numbers, and `shape` have room for three.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_grid_shape(
    lattice: *const f64,
    cutoff: f64,
    shape: *mut i64,
) -> Status {
    guard("tercet_grid_shape", || {
        // SAFETY: by the caller's word.
        let (lattice, shape) = unsafe {
            (slice("lattice", lattice, 9)?, shape.cast::<MaybeUninit<[i64; 3]>>().as_mut())
        };
        let found = planewave::grid_shape(&lattice_of(lattice)?, cutoff)?;
        required("shape", shape)?.write(found.map(|extent| extent as i64));
        Ok(())
    })
}

/// Makes a basis of `count` distinct waves, with three Miller indices each, on a grid of this shape.
///
/// # Safety
/// `miller` must hold that many indices, and `shape` three numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_basis_create(
    count: i64,
    miller: *const i32,
    shape: *const i64,
    basis: Option<&mut MaybeUninit<*mut Basis>>,
) -> Status {
    create("tercet_basis_create", basis, || {
        let count = self::count("count", count)?;
        // SAFETY: by the caller's word.
        let (miller, shape) = unsafe {
            (slice("miller", miller.cast::<[i32; 3]>(), count)?, slice("shape", shape, 3)?)
        };
        let extent = |axis: usize| self::count("an extent", shape[axis]);
        let plain = planewave::Basis::new(miller, [extent(0)?, extent(1)?, extent(2)?])?;
        Ok(Basis { plain, miller: miller.to_vec(), mirrored: OnceLock::new() })
    })
}

/// Frees a basis. A Hamiltonian that was made with it stays valid.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_basis_free(basis: Option<Box<Basis>>) {
    free("tercet_basis_free", basis);
}

/// Sums c(G) exp(i G r) at each point, from complex `coefficients` (..., waves) to `grid` (..., n0, n1, n2).
#[unsafe(no_mangle)]
pub extern "C" fn tercet_to_grid(
    device: Option<&Device>,
    basis: Option<&Basis>,
    coefficients: Option<&Description>,
    grid: Option<&Description>,
) -> Status {
    call("tercet_to_grid", device, |device, session| {
        let (basis, x) = (required("basis", basis)?, device.array("coefficients", coefficients)?);
        let (basis, y) = basis.as_it_lies("grid", basis.bands(&x)?, device.array("grid", grid)?)?;
        fill(session, &x, (y, x.element()), |device, y| {
            kernels::transform(device, basis, true, &x, y)
        })
    })
}

/// Undoes `tercet_to_grid`.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_from_grid(
    device: Option<&Device>,
    basis: Option<&Basis>,
    grid: Option<&Description>,
    coefficients: Option<&Description>,
) -> Status {
    call("tercet_from_grid", device, |device, session| {
        let (basis, y) = (required("basis", basis)?, device.array("coefficients", coefficients)?);
        let (basis, x) = basis.as_it_lies("grid", basis.bands(&y)?, device.array("grid", grid)?)?;
        fill(session, &x, (y, x.element()), |device, y| {
            kernels::transform(device, basis, false, &x, y)
        })
    })
}

/// Sums `weights[b] |psi_b(r)|^2` over the bands of `coefficients` (bands, waves), into the real `density` (n0, n1, n2).
#[unsafe(no_mangle)]
pub extern "C" fn tercet_density(
    device: Option<&Device>,
    basis: Option<&Basis>,
    coefficients: Option<&Description>,
    weights: Option<&Description>,
    density: Option<&Description>,
) -> Status {
    call("tercet_density", device, |device, session| {
        let (basis, x) = (required("basis", basis)?, device.array("coefficients", coefficients)?);
        let weights = device.array("weights", weights)?;
        if weights.shape() != basis.bands(&x)? {
            refuse!(
                "weights must have the shape {}, not {}.",
                Tuple(basis.bands(&x)?),
                Tuple(weights.shape())
            );
        }
        let weights = session.astype(&session.to_host(&weights)?, ElementType::F64)?;
        let weights = weights.view::<f64>()?;
        let (basis, y) = basis.as_it_lies("density", &[], device.array("density", density)?)?;
        fill(session, &x, (y, x.element().real()), |device, y| {
            kernels::density(device, basis, &x, weights.as_slice()?, y)
        })
    })
}

/// Makes the operator T + V(r) on a basis's coefficients, from the real `kinetic` energy of each wave and the
/// `potential` on the grid. Both are copied, and give the precision.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_hamiltonian_create(
    device: Option<&Device>,
    basis: Option<&Basis>,
    kinetic: Option<&Description>,
    potential: Option<&Description>,
    hamiltonian: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_hamiltonian_create", device, hamiltonian, |device, _| {
        let (kinetic, potential) =
            (device.array("kinetic", kinetic)?, device.array("potential", potential)?);
        let own = Hamiltonian::new(
            &device.context,
            &required("basis", basis)?.plain,
            &kinetic,
            &potential,
        )?;
        Ok(Operator::new(device, state(own)?))
    })
}

/// Replaces the local potential.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_hamiltonian_set_potential(
    device: Option<&Device>,
    hamiltonian: Option<&Operator>,
    potential: Option<&Description>,
) -> Status {
    call("tercet_hamiltonian_set_potential", device, |device, _| {
        let potential = device.array("potential", potential)?;
        let _turn = required("hamiltonian", hamiltonian)?.turn_to_change();
        let changed = with_hamiltonian(device, hamiltonian, |own| {
            own.with_potential(&device.context, &potential)
        })?;
        required("hamiltonian", hamiltonian)?.replace(state(changed)?);
        Ok(())
    })
}

/// Sets the non-local term, the sum of |beta_i> D_ij <beta_j|. The `projectors` are the rows of (p, waves), and the
/// `couplings` D are (p, p), or their diagonal (p).
#[unsafe(no_mangle)]
pub extern "C" fn tercet_hamiltonian_set_projectors(
    device: Option<&Device>,
    hamiltonian: Option<&Operator>,
    projectors: Option<&Description>,
    couplings: Option<&Description>,
) -> Status {
    call("tercet_hamiltonian_set_projectors", device, |device, _| {
        let (projectors, couplings) =
            (device.array("projectors", projectors)?, device.array("couplings", couplings)?);
        let _turn = required("hamiltonian", hamiltonian)?.turn_to_change();
        let changed = with_hamiltonian(device, hamiltonian, |own| {
            own.with_projectors(&device.context, &projectors, &couplings)
        })?;
        required("hamiltonian", hamiltonian)?.replace(state(changed)?);
        Ok(())
    })
}

/// Makes 1 / (1 + T / energy), for `tercet_eigsh`. A good `energy` is the mean kinetic energy of the wanted bands.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_hamiltonian_preconditioner(
    device: Option<&Device>,
    hamiltonian: Option<&Operator>,
    energy: f64,
    preconditioner: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_hamiltonian_preconditioner", device, preconditioner, |device, _| {
        let operator = with_hamiltonian(device, hamiltonian, |own| {
            own.preconditioner(&device.context, energy)
        })?;
        Ok(Operator::new(device, State { operator, origin: Origin::Nothing }))
    })
}
