//! The dark level and the noise of a spectrometer.
//!
//! A field is the root of the intensity, so a floor of a thousandth across the detector would add a tall spike to
//! the pulse.

/// Each end of a spectrum, in which the floor is looked for, is this share of its samples, and at least this many.
const END: (f64, usize) = (0.05, 8);

/// A floor lies below this share of the peak.
const HIGHEST: f64 = 0.7;

/// A floor's two ends differ by less than this share of the light's peak.
const TILT: f64 = 0.02;

/// Light begins where the median of this many neighbours passes the floor by this many standard deviations.
const NEIGHBOURS: usize = 5;
const DEVIATIONS: f64 = 3.0;

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// One end of a spectrum.
struct End {
    level: f64,
    noise: f64,
    /// From its first half to its second.
    rise: f64,
}

impl End {
    fn of(samples: &[f64]) -> Self {
        let (first, second) = samples.split_at(samples.len() / 2);
        // Second differences do not see a slope. For normal noise, the median of their size is 1.652 deviations.
        let bends = samples.windows(3).map(|own| (own[0] - 2.0 * own[1] + own[2]).abs());
        Self {
            level: median(samples.iter().copied()),
            noise: median(bends) / 1.652,
            rise: median(second.iter().copied()) - median(first.iter().copied()),
        }
    }

    /// Whether it is a floor that may rise so much, and not the wing of a spectrum.
    fn is_floor(&self, peak: f64, rise: f64) -> bool {
        let stray = self.rise.abs().min((self.rise - rise).abs());
        self.level < HIGHEST * peak && stray <= 2.0 * self.noise + 1e-3 * self.level.abs()
    }
}

/// The dark level at the first sample and its rise to each next one, and how far light must stand above it.
#[derive(Default)]
struct Floor {
    start: f64,
    slope: f64,
    noise: f64,
    /// A floor that slopes is seldom quite straight.
    doubt: f64,
}

impl Floor {
    fn of(intensity: &[f64], background: Option<f64>) -> Result<Self, String> {
        let (len, peak) = (intensity.len(), intensity.iter().copied().fold(f64::MIN, f64::max));
        let count = ((END.0 * len as f64) as usize).max(END.1);
        if len < 4 * count {
            return Ok(Self { start: background.unwrap_or(0.0), ..Self::default() });
        }
        let ends = [&intensity[..count], &intensity[len - count..]].map(End::of);
        let (tilt, lowest) = (ends[1].level - ends[0].level, ends[0].level.min(ends[1].level));
        let slope = tilt / (len - count) as f64;
        let floors: Vec<_> =
            ends.iter().filter(|own| own.is_floor(peak, slope * count as f64 / 2.0)).collect();
        let noise = floors.iter().fold(0.0, |most, own| own.noise.max(most));
        let level = |start| Self { start, noise, ..Self::default() };
        match (background, &floors[..]) {
            (Some(given), _) => Ok(level(given)),
            (_, floors) if floors.iter().any(|own| own.level - lowest > TILT * (peak - lowest)) => {
                Err(format!(
                    "it ends at the levels {} and {}, so either the dark level slopes steeply or the detector cuts the light off. Subtract a dark spectrum, or give the background",
                    ends[0].level as f32, ends[1].level as f32
                ))
            }
            (_, [first, _]) => Ok(Self {
                start: first.level - slope * (count - 1) as f64 / 2.0,
                slope,
                noise,
                doubt: tilt.abs() / 2.0,
            }),
            (_, floors) => Ok(level(floors.first().map_or(0.0, |own| own.level))),
        }
    }
}

/// Takes off the dark level, which is given or else that of the flat ends, and clears the noise where there is no light.
pub fn remove(intensity: &mut [f64], background: Option<f64>) -> Result<(), String> {
    let Floor { start, slope, noise, doubt } = Floor::of(intensity, background)?;
    intensity.iter_mut().enumerate().for_each(|(at, own)| *own -= start + slope * at as f64);
    let is_lit = |own: &[f64]| median(own.iter().copied()) > DEVIATIONS * noise + doubt;
    if !intensity.windows(NEIGHBOURS).any(is_lit) {
        return Ok(());
    }
    // A wing goes on until it first meets the floor.
    for stretch in intensity.chunk_by_mut(|a, b| (*a > doubt) == (*b > doubt)) {
        if !stretch.windows(NEIGHBOURS.min(stretch.len().max(3))).any(is_lit) {
            stretch.fill(0.0);
        }
    }
    Ok(())
}
