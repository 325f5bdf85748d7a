//! The two slots for snapshots. A seal holds a number that counts up, and a checksum of that and the content.

use bytemuck::cast_slice;
use flate2::Crc;
use rust_hdf5::{H5File, H5Group};
use tercet_core::{Error, Real, host_zeros};
use tercet_optics::propagation::{Control, Snapshot, State};

use super::arrays::{Reader, fetch, malformed, patch, put_list, reserve};
use super::{Attempt, Fault};

/// A member's controller, and then the counts of its arrays and of its saved planes.
const NUMBERS: usize = Control::NUMBERS + 2;

/// From the checksum of the arrays.
fn seal_of(sequence: u64, numbers: &[f64], arrays: &Crc) -> u64 {
    let mut sum = Crc::new();
    sum.update(bytemuck::bytes_of(&sequence));
    sum.update(cast_slice(numbers));
    sum.combine(arrays);
    sum.sum().into()
}

/// Sets aside room for `[members, arrays, len]`.
pub fn reserve_slots<R: Real>(root: &H5Group, shape: [usize; 3]) -> Attempt<()> {
    let group = root.create_group("snapshots")?;
    for name in ["0", "1"] {
        let slot = group.create_group(name)?;
        put_list(&slot, "seal", &[2], &[0_u64; 2])?;
        reserve::<f64>(&slot, "control", &[shape[0], NUMBERS])?;
        reserve::<R::Complex>(&slot, "arrays", &shape)?;
    }
    Ok(())
}

/// Writes into the slot that does not hold the snapshot before. `sequence` starts at 1.
pub fn write<R: Real>(
    file: &H5File,
    sequence: u64,
    state: &dyn State<R>,
    saved: &[usize],
) -> Attempt<()> {
    let part = |name: &str| file.dataset_writer(&format!("snapshots/{}/{name}", sequence % 2));
    let (dataset, mut numbers, mut sum, mut fault) =
        (part("arrays")?, Vec::new(), Crc::new(), None);
    let outcome = state.each_member(&mut |control, tally, arrays| {
        let member = numbers.len() / NUMBERS;
        numbers.extend(
            control
                .to_numbers(tally)
                .into_iter()
                .chain([arrays.len() as f64, saved[member] as f64]),
        );
        arrays.iter().enumerate().try_for_each(|(index, own)| {
            sum.update(cast_slice(own));
            fault = patch::<_, R::Complex>(&dataset, &[member, index, 0], &[1, 1, own.len()], own)
                .err();
            if fault.is_some() { Err(Error::invalid("")) } else { Ok(()) }
        })
    });
    fault.map_or(outcome.map_err(Fault::from), Err)?;
    patch::<_, f64>(&part("control")?, &[0, 0], &[saved.len(), NUMBERS], &numbers)?;
    Ok(part("seal")?.write_slice(&[0], &[2], &[sequence, seal_of(sequence, &numbers, &sum)])?)
}

/// The last whole snapshot of members with `len` entries, and the planes that each had saved.
pub fn read<R: Real>(
    reader: &Reader,
    members: usize,
    len: usize,
) -> Attempt<(Snapshot<R>, Vec<usize>)> {
    let seal = |slot: usize| Ok((reader.list::<u64>(&format!("snapshots/{slot}/seal"))?, slot));
    let mut seals = [0, 1].into_iter().map(seal).collect::<Attempt<Vec<_>>>()?;
    seals.sort();
    for (seal, slot) in seals.into_iter().rev() {
        let numbers = reader.list::<f64>(&format!("snapshots/{slot}/control"))?;
        let name = format!("snapshots/{slot}/arrays");
        let (dataset, shape) =
            (reader.file.dataset(&name)?, reader.shape(&name, size_of::<R::Complex>())?);
        let (&[sequence, expected], &[rows, depth @ 1..=Control::ARRAYS, columns]) =
            (&seal[..], &shape[..])
        else {
            return malformed("snapshot");
        };
        if [rows, columns, numbers.len()] != [members, len, members * NUMBERS] {
            return malformed("snapshot");
        }
        let mut sum = Crc::new();
        let mut array = |member: usize, index: usize| -> Attempt<_> {
            let mut own = host_zeros::<R::Complex>(len)?;
            fetch::<_, R::Complex>(&dataset, &[member, index, 0], &[1, 1, len], &mut own)?;
            sum.update(cast_slice(&own));
            Ok(own)
        };
        let each = numbers.chunks(NUMBERS).enumerate().map(|(member, row)| {
            (0..(row[NUMBERS - 2] as usize).clamp(1, depth))
                .map(|index| array(member, index))
                .collect()
        });
        let arrays = each.collect::<Attempt<Vec<Vec<_>>>>()?;
        if sequence == 0 || expected != seal_of(sequence, &numbers, &sum) {
            continue;
        }
        let member = |(row, own): (&[f64], Vec<_>)| {
            let (control, tally) = Control::from_numbers(row.first_chunk()?, own.len() - 1)?;
            Some(((control, tally, own), row[NUMBERS - 1] as usize))
        };
        return match numbers
            .chunks(NUMBERS)
            .zip(arrays)
            .map(member)
            .collect::<Option<(Vec<_>, Vec<_>)>>()
        {
            Some((members, saved)) => Ok((Snapshot { members }, saved)),
            None => malformed("snapshot"),
        };
    }
    Err(Fault::Content("neither of its snapshots is whole".into()))
}
