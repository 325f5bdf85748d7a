//! Prints the smallest gap between neighbouring bands along a Wannier90 model's path.
//!
//! `cargo run --release -p tercet --example bands -- examples/graphene/graphene_hr.dat`

use tercet::{ComputeBackend, Device, tb};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args_os().nth(1).ok_or("name an _hr.dat file")?;
    let model = tb::read_wannier90(file)?;
    let path = model.path().ok_or("no .win file gives a path")?.sample(1000, model.lattice())?;

    let device = Device::open(ComputeBackend::CpuMulti)?;
    let bands = model.bands(&device, path.k.view())?.into_vec()?;
    for band in 1..model.orbitals() {
        let gaps = bands.chunks(model.orbitals()).map(|levels| levels[band] - levels[band - 1]);
        println!("bands {band} and {}: {:.6} eV", band + 1, gaps.fold(f64::INFINITY, f64::min));
    }
    Ok(())
}
