//! The memory limit of Linux's control groups, through which Slurm, systemd and containers confine a process.

use std::path::Path;

/// The least limit in bytes on the process's own group and its ancestors, in either version of the interface.
/// `read` gives a file's text, or an empty one.
pub fn limit(read: impl Fn(&Path) -> String) -> Option<f64> {
    let groups = read(Path::new("/proc/self/cgroup"));
    let mounts = read(Path::new("/proc/self/mountinfo"));
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let limit_under = |mount: &str| {
        // ID PARENT DEVICE ROOT PLACE ... - TYPE SOURCE OPTIONS
        let (front, back) = mount.split_once(" - ")?;
        let is_unified = match back.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => true,
            ["cgroup", _, options] if has_memory(options) => false,
            _ => return None,
        };
        // ID:CONTROLLERS:PATH
        let own = groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_it = if is_unified { controllers.is_empty() } else { has_memory(controllers) };
            is_it.then_some(Path::new(path))
        })?;
        let mut fields = front.split(' ').skip(3);
        let (root, place) = (fields.next()?, Path::new(fields.next()?));
        let file = if is_unified { "memory.max" } else { "memory.limit_in_bytes" };
        // A container's mount shows only the groups below its own.
        let folders = own.strip_prefix(root).unwrap_or(Path::new("")).ancestors();
        folders
            .filter_map(|folder| read(&place.join(folder).join(file)).trim().parse::<f64>().ok())
            .reduce(f64::min)
    };
    mounts.lines().filter_map(limit_under).reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<f64> {
        let own = [("/proc/self/cgroup", groups), ("/proc/self/mountinfo", mounts)];
        limit(|path| {
            let found = own.iter().chain(files).find(|file| Path::new(file.0) == path);
            found.map_or("", |file| file.1).to_owned()
        })
    }

    #[test]
    fn a_slurm_task_has_the_limit_of_its_job() {
        let mounts = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
        let files = [
            ("/sys/fs/cgroup/slurm/memory.max", "9000\n"),
            ("/sys/fs/cgroup/slurm/job_7/memory.max", "4096\n"),
            ("/sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n"),
            ("/sys/fs/cgroup/slurm/job_8/memory.max", "1\n"),
        ];
        assert_eq!(limit_with("0::/slurm/job_7/step_0\n", mounts, &files), Some(4096.0));
        assert_eq!(limit_with("0::/user\n", mounts, &files), None);
    }

    #[test]
    fn version_1_has_a_hierarchy_for_memory() {
        let mounts = "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n40 36 0:36 / /cg/memory rw - cgroup cgroup rw,memory\n";
        let files = [
            ("/cg/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("/cg/memory/job_7/memory.limit_in_bytes", "2048\n"),
        ];
        let groups = "5:cpu:/other\n4:memory:/job_7/step_0\n0::/\n";
        assert_eq!(limit_with(groups, mounts, &files), Some(2048.0));
    }

    #[test]
    fn a_container_mounts_its_own_group_as_the_root() {
        let mounts = "40 36 0:36 /docker/ab /cg/memory ro - cgroup cgroup rw,memory\n";
        let files = [("/cg/memory/memory.limit_in_bytes", "512\n")];
        assert_eq!(limit_with("4:memory:/docker/ab\n", mounts, &files), Some(512.0));
    }
}
