//! Ensembles of initial value problems, each member with its own steps.

mod control;
mod crossing;
mod dense;
mod doubts;
mod echelon;
mod events;
mod floors;
mod given;
mod interpolant;
mod lookout;
mod lu;
mod mass;
mod measure;
mod options;
mod problem;
mod records;
mod results;
mod rosenbrock;
mod sensitivity;
mod state;
mod stepper;
mod system;
mod tableau;

pub use dense::DenseOutput;
pub use options::{Direction, Event, IvpOptions, OdeMethod};
pub use problem::solve_ivp;
pub use results::{Occurrences, Trajectories};

const KERNEL: &str = "solve_ivp";
