//! Cases as the memory of an emulated machine.
//!
//! It starts with words: the count of cases, the address and the size of all their outputs, and then for each the
//! addresses of its frame, its code and its entries. The machine resumes each until it ends, and prints the outputs.

use std::ptr::without_provenance_mut;

use tercet_codegen::Line;
use tercet_core::Real;

use crate::case::Case;

pub struct Image {
    base: u64,
    pub bytes: Vec<u8>,
    pub output_bytes: usize,
}

impl Image {
    /// Returns its address.
    fn add<V: bytemuck::Pod>(&mut self, values: &[V]) -> u64 {
        let start = self.bytes.len().next_multiple_of(size_of::<Line>());
        self.bytes.resize(start, 0);
        self.bytes.extend(bytemuck::cast_slice(values));
        self.base + start as u64
    }

    pub fn new<R: Real>(base: u64, cases: &[Case<R>]) -> Self {
        let mut image = Self { base, bytes: vec![0; 24 * (1 + cases.len())], output_bytes: 0 };
        let outputs: Vec<Vec<_>> = cases
            .iter()
            .map(|case| case.output_rows().iter().map(|row| image.add(row)).collect())
            .collect();
        image.output_bytes = (base + image.bytes.len() as u64 - outputs[0][0]) as usize;
        let mut header = vec![cases.len() as u64, outputs[0][0], image.output_bytes as u64];
        for (case, outputs) in cases.iter().zip(outputs) {
            let inputs: Vec<_> = case.input_rows().iter().map(|row| image.add(row)).collect();
            let rows: Vec<_> = inputs
                .into_iter()
                .chain(outputs)
                .map(|row| without_provenance_mut(row as usize))
                .collect();
            let mut lines = vec![Line::default(); case.routine.frame_lines()];
            case.frame(&mut lines, &rows);
            for table in &case.tables {
                let moved = image.add(table);
                let words = bytemuck::cast_slice_mut::<_, u64>(&mut lines).iter_mut();
                words
                    .filter(|word| **word == table.as_ptr().addr() as u64)
                    .for_each(|word| *word = moved);
            }
            let code = case.routine.machine_code().unwrap();
            header.extend([image.add(&lines), image.add(&code.bytes), image.add(&code.entries)]);
        }
        image.bytes[..8 * header.len()].copy_from_slice(bytemuck::cast_slice(&header));
        image
    }
}
