//! The whole file, written and read.

use std::path::Path;

use bytemuck::cast_slice;
use rust_hdf5::{H5Dataset, H5File, H5Group};
use tercet_core::{DType, ErrorKind, Real, Result, Scalar, host_zeros};
use tercet_optics::propagation::{Control, Method, Settings, Snapshot, State, Tally};
use tercet_optics::{Session, Statistics, Transverse};

use super::arrays::{Reader, checksum, count, label, malformed, number, put, put_list};
use super::planes::{self, Planes};
use super::{Attempt, DAMAGED, Fault, Stretch, about, problem, snapshots};

const FORMAT: &str = "tercet propagation";

/// It reads every version up to this one.
const VERSION: u64 = Transverse::VERSION;

/// The attributes of a stretch that are not its texts.
const SETTINGS: [&str; 8] =
    ["method", "rtol", "atol", "max_step", "steps", "epsilon", "watch", "from"];

/// The name, the unit and the value of one of `T`'s numbers.
type Column<T> = (&'static str, &'static str, fn(&T) -> f64);

const STATISTICS: [Column<Statistics>; 5] = [
    ("energy", "J", |own| own.energy),
    ("peak_power", "W", |own| own.peak_power),
    ("duration", "s", |own| own.duration),
    ("peak_intensity", "W/m^2", |own| own.peak_intensity.unwrap_or_default()),
    ("electron_density", "1/m^3", |own| own.electron_density.unwrap_or_default()),
];

/// Those that follow from the field, and that a fibre has too.
const OF_THE_FIELD: usize = 3;

pub const PROGRESS: [Column<Tally>; 4] = [
    ("reached", "m", |own| own.reached),
    ("steps", "1", |own| own.steps as f64),
    ("evaluations", "1", |own| own.evaluations as f64),
    ("error", "1", |own| own.error),
];

pub struct Stored<R: Real> {
    pub session: Session<R>,
    pub planes: Planes,
    pub stretches: Vec<Stretch>,
    /// A finished run has none.
    pub snapshot: Option<Snapshot<R>>,
}

pub fn statistics<R: Real>(session: &Session<R>) -> &'static [Column<Statistics>] {
    if session.problem.transverse.is_some() { &STATISTICS } else { &STATISTICS[..OF_THE_FIELD] }
}

/// That of a row of the field, which counts through the planes and then the members. It also covers the row's
/// statistics on the axis.
pub fn checksum_of<R: Real>(session: &Session<R>, row: usize, field: &[R::Complex]) -> u64 {
    let own = &session.result.statistics[row];
    let on_axis: Vec<f64> = own.peak_intensity.into_iter().chain(own.electron_density).collect();
    checksum([cast_slice(field), cast_slice(&on_axis)])
}

/// Whether a row has been saved.
fn is_saved<R: Real>(session: &Session<R>, row: usize) -> bool {
    row % session.result.z.len() < session.saved[row / session.result.z.len()]
}

/// Fills the rows that are not saved with NaN, and copies the others from any `old` file. Returns the checksums.
fn fill_field<R: Real>(
    file: &H5File,
    session: &Session<R>,
    old: Option<&Planes>,
) -> Attempt<Vec<u64>> {
    let mut values = host_zeros::<R::Complex>(session.row_len())?;
    let fill = |row: usize| {
        match old.filter(|_| is_saved(session, row)) {
            Some(old) => old.read_row(row, &mut values)?,
            None => values.fill(R::Complex::not_a_number()),
        }
        planes::write_row(file, session, row, &values)?;
        Ok(if is_saved(session, row) { checksum_of(session, row, &values) } else { 0 })
    };
    (0..session.result.statistics.len()).map(fill).collect()
}

/// The units and the axes of the field, and of any dataset with all modes before it.
fn write_axes<R: Real>(
    root: &H5Group,
    session: &Session<R>,
    datasets: &[H5Dataset],
) -> Attempt<()> {
    let (result, transverse) = (&session.result, session.problem.transverse.as_ref());
    let field = &datasets[datasets.len() - 1];
    // Only a planar guide has both a matrix and a Fourier axis.
    let is_planar = transverse.is_some_and(|own| own.rows[1] > 1 && !own.matrices.is_empty());
    let units = match &result.coordinates[..] {
        [] => "sqrt(W)",
        _ if is_planar => "sqrt(W/m)",
        _ => "sqrt(W/m^2)",
    };
    datasets.iter().try_for_each(|own| label(own, units))?;
    let (time_axis, times) = (session.field_shape().len() - datasets.len(), result.grid.times());
    let first = time_axis - result.coordinates.len() - transverse.map_or(0, |own| own.rows[2] - 1);
    let across = result
        .coordinates
        .iter()
        .zip(first..)
        .map(|((name, values), axis)| (&name[..], "m", values, axis));
    for (name, units, values, axis) in
        [("z", "m", &result.z, result.batch.len()), ("t", "s", &times, time_axis)]
            .into_iter()
            .chain(across)
    {
        let scale = put(root, name, &[values.len()], values)?;
        label(&scale, units)?;
        scale.set_scale(Some(name))?;
        field.attach_scale(axis, &scale)?;
    }
    label(&put(root, "omega", &[result.grid.points()], &result.grid.frequencies())?, "rad/s")
}

fn write_stretch(group: &H5Group, Stretch { settings, texts, from }: &Stretch) -> Attempt<()> {
    let Settings { method, rtol, atol, max_step, steps, ref schedule, epsilon, watch, .. } =
        *settings;
    let numbers = [
        ("rtol", rtol),
        ("atol", atol),
        ("max_step", max_step),
        ("epsilon", epsilon),
        ("watch", watch.into()),
        ("from", *from),
    ];
    numbers.iter().try_for_each(|(name, value)| group.set_attr_numeric(name, value))?;
    group.set_attr_numeric("steps", &(steps as u64))?;
    group.set_attr_string("method", &method.to_string())?;
    put(group, "schedule", &[schedule.len()], schedule)?;
    Ok(texts.iter().try_for_each(|(name, text)| group.set_attr_string(name, text))?)
}

fn read_stretch(reader: &Reader, index: usize) -> Attempt<Stretch> {
    let group = reader.group(&format!("runs/{index}"))?;
    let settings = Settings {
        method: group.attr_string("method")?.parse()?,
        rtol: number(&group, "rtol")?,
        atol: number(&group, "atol")?,
        max_step: number(&group, "max_step")?,
        max_steps: usize::MAX,
        steps: count(&group, "steps")?,
        schedule: reader.list(&format!("runs/{index}/schedule"))?,
        epsilon: number(&group, "epsilon")?,
        watch: number(&group, "watch").ok() != Some(0.0),
    };
    let names = group.attr_names()?.into_iter().filter(|name| !SETTINGS.contains(&name.as_str()));
    let texts = names.filter_map(|name| Some((name.clone(), group.attr_string(&name).ok()?)));
    Ok(Stretch { settings, texts: texts.collect(), from: number(&group, "from")? })
}

/// Writes a new file, with the saved planes of any `old` one. An unfinished run has its snapshot as number 1.
pub fn write<R: Real>(
    path: &Path,
    session: &Session<R>,
    stretches: &[Stretch],
    snapshot: Option<&dyn State<R>>,
    (old, is_single): (Option<&Planes>, bool),
) -> Attempt<()> {
    let (file, result, batch) =
        (H5File::options().no_locking().create(path)?, &session.result, &session.result.batch[..]);
    let root = file.root_group();
    file.set_attr_string("format", FORMAT)?;
    file.set_attr_numeric("format_version", &VERSION)?;

    let (datasets, offset) = planes::create((&file, path), session, is_single)?;
    write_axes(&root, session, &datasets)?;
    let checksums = fill_field(&file, session, old)?;
    let (group, shape) = (root.create_group("statistics")?, [batch, &[result.z.len()]].concat());
    for (name, units, value) in statistics(session) {
        label(
            &put(&group, name, &shape, &result.statistics.iter().map(value).collect::<Vec<_>>())?,
            units,
        )?;
    }
    let (group, shape) = (root.create_group("progress")?, [session.saved.len()]);
    for (name, units, value) in PROGRESS {
        label(
            &put(&group, name, &shape, &result.tallies.iter().map(value).collect::<Vec<_>>())?,
            units,
        )?;
    }
    put_list(&group, "saved", &shape, &super::arrays::extents(&session.saved))?;
    put_list(&group, "checksums", &[checksums.len()], &checksums)?;
    offset.iter().try_for_each(|own| group.set_attr_numeric("offset", own))?;
    problem::write(&root, session)?;
    let runs = root.create_group("runs")?;
    for (index, stretch) in stretches.iter().enumerate() {
        write_stretch(&runs.create_group(&index.to_string())?, stretch)?;
    }
    write_state(&file, session, &stretches[stretches.len() - 1], snapshot)?;
    Ok(file.close()?)
}

/// Whether the run is finished, where it last ran, and any snapshot.
fn write_state<R: Real>(
    file: &H5File,
    session: &Session<R>,
    last: &Stretch,
    snapshot: Option<&dyn State<R>>,
) -> Attempt<()> {
    file.set_attr_numeric("finished", &u64::from(snapshot.is_none()))?;
    file.set_attr_string("backend", &last.texts[0].1)?;
    let Some(snapshot) = snapshot else { return Ok(()) };
    let depth = if last.settings.method == Method::Adams { Control::ARRAYS } else { 2 };
    let entries = session.problem.entries();
    snapshots::reserve_slots::<R>(&file.root_group(), [session.saved.len(), depth, entries])?;
    snapshots::write(file, 1, snapshot, &session.saved)
}

/// Brings a copy of the unfinished run's file to the state that [`write()`] would give, and leaves all else in it.
pub fn amend<R: Real>(
    path: &Path,
    session: &Session<R>,
    stretches: &[Stretch],
    snapshot: Option<&dyn State<R>>,
    old: Option<&Planes>,
) -> Attempt<()> {
    let file = H5File::options().no_locking().open_rw(path)?;
    let result = &session.result;
    let refill = |name: &str, bytes: &[u8]| file.dataset_writer(name)?.write_raw_bytes(bytes);
    refill("progress/checksums", cast_slice(&fill_field(&file, session, old)?))?;
    for (name, _, value) in statistics(session) {
        let values: Vec<_> = result.statistics.iter().map(value).collect();
        refill(&format!("statistics/{name}"), cast_slice(&values))?;
    }
    for (name, _, value) in PROGRESS {
        let values: Vec<_> = result.tallies.iter().map(value).collect();
        refill(&format!("progress/{name}"), cast_slice(&values))?;
    }
    refill("progress/saved", cast_slice(&super::arrays::extents(&session.saved)))?;

    let last = stretches.len() - 1;
    let runs = file.root_group().group("runs")?;
    if runs.group_names()?.contains(&last.to_string()) {
        runs.delete_link(&last.to_string())?;
    }
    write_stretch(&runs.create_group(&last.to_string())?, &stretches[last])?;
    file.delete_group("snapshots")?;
    write_state(&file, session, &stretches[last], snapshot)?;
    Ok(file.close()?)
}

/// The file, and the type that its run computes in.
fn open(path: &Path) -> Result<(Reader, DType)> {
    let attempt = || -> Attempt<_> {
        let reader = Reader::open(path)?;
        let file = &reader.file;
        if file.attr_string("format")? != FORMAT {
            return malformed("format");
        }
        let version = file.attr("format_version")?.read_numeric::<u64>()?;
        let is_double = version <= VERSION && file.dataset("problem/input")?.element_size() == 16;
        Ok((reader, version, if is_double { DType::Complex64 } else { DType::Complex32 }))
    };
    match attempt().map_err(|fault| fault.error(path, DAMAGED))? {
        (reader, 1..=VERSION, dtype) => Ok((reader, dtype)),
        (_, version, _) => Err(about(
            path,
            ErrorKind::InvalidFile,
            format!(
                "it has format version {version}, and this Tercet reads versions 1 to {VERSION}. Upgrade Tercet"
            ),
        )),
    }
}

/// The type that a stored run computes in.
pub fn stored_type(path: &Path) -> Result<DType> {
    Ok(open(path)?.1)
}

pub fn read<R: Real>(path: &Path) -> Result<Stored<R>> {
    let (reader, dtype) = open(path)?;
    if dtype != R::Complex::DTYPE {
        let news =
            format!("it was run in {dtype}, so it cannot be resumed in {}", R::Complex::DTYPE);
        return Err(about(path, ErrorKind::Refused, news));
    }
    read_open(reader, path).map_err(|fault: Fault| fault.error(path, DAMAGED))
}

fn read_open<R: Real>(reader: Reader, path: &Path) -> Attempt<Stored<R>> {
    let mut session = problem::read::<R>(&reader)?;
    let stored = Planes::new(reader, path, &session)?;
    let reader = &stored.reader;
    let names = reader.group("runs")?.group_names()?;
    let runs = names.iter().filter(|name| name.parse::<usize>().is_ok()).count();
    let stretches =
        (0..runs.max(1)).map(|index| read_stretch(reader, index)).collect::<Attempt<_>>()?;
    let (members, planes, len) = (session.saved.len(), session.result.z.len(), session.row_len());
    let (snapshot, saved) = match reader.file.attr("finished")?.read_numeric::<u64>()? {
        0 => snapshots::read::<R>(reader, members, session.problem.entries())
            .map(|(own, saved)| (Some(own), saved))?,
        _ => (None, vec![planes; members]),
    };
    if saved.iter().any(|&saved| saved > planes) {
        return malformed("field");
    }
    let sums = reader.list::<u64>("progress/checksums")?;
    let on_axis = statistics(&session)[OF_THE_FIELD..]
        .iter()
        .map(|own| reader.list::<f64>(&format!("statistics/{}", own.0)));
    let on_axis = on_axis.collect::<Attempt<Vec<_>>>()?;
    let mut field = host_zeros::<R::Complex>(len)?;
    for (member, &count) in saved.iter().enumerate() {
        for row in member * planes..member * planes + count {
            stored.read_row(row, &mut field)?;
            let values = on_axis.iter().filter_map(|column| column.get(row).copied());
            session.count_plane(member, &field, values.collect::<Vec<_>>().try_into().ok());
            if sums.get(row) != Some(&checksum_of(&session, row, &field)) {
                return malformed("field");
            }
        }
    }
    let [reached, steps, evaluations, error] =
        PROGRESS.map(|own| reader.list::<f64>(&format!("progress/{}", own.0)));
    let progress = reached?.into_iter().zip(steps?).zip(evaluations?.into_iter().zip(error?));
    for (tally, ((reached, steps), (evaluations, error))) in
        session.result.tallies.iter_mut().zip(progress)
    {
        (tally.reached, tally.steps, tally.evaluations, tally.error) =
            (reached, steps as u64, evaluations as u64, error);
    }
    Ok(Stored { session, planes: stored, stretches, snapshot })
}
